import type { Workload } from "../../../engines/engine.ts";
import { asMeasured } from "../../../measure/text/timed-requests.ts";
import { cacheName, cacheRank } from "../../../engines/cache-types.ts";
import type { Comparison } from "../../../measure/stats/comparison.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import { WorkError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import type { CacheLoss, DraftingForecast, KindGain, Trial } from "../record.ts";
import { type Confirmation, confirm } from "./confirm/confirm.ts";
import { baselineOf } from "./confirm/rounds.ts";
import type { Finalist } from "./confirm/verdict.ts";
import { type Arm, SearchContext } from "./context.ts";
import {
  type Alternative,
  checkCacheInRam,
  checkPromptCache,
  measureStandard,
  type Standard,
  tighterMargin,
} from "./follow-ups.ts";
import type { Candidate, Problem, SearchControl } from "./problem.ts";
import { CACHE_PREMIUM, cannotDiffer } from "./race/group.ts";
import type { Rated } from "./race/race.ts";
import { unlessOutOfTime } from "./runner.ts";
import { type Switching, screenEngines, switchingOf, UNTUNED } from "./engines.ts";
import { budgetForProof } from "./schedule.ts";
import { STEPS, type Step } from "./stages/all.ts";
import { needsClientClock } from "../../../engines/client-clock.ts";

export interface Outcome {
  trials: Trial[];
  winner: Arm;
  baseline: Arm | null;
  /** The finalists that lost to the baseline or to the winner. */
  others: Arm[];
  gain: Comparison | null;
  gains: KindGain[];
  switching: Switching | null;
  /** Of the winner's cache, if that is smaller than the baseline's. */
  loss: CacheLoss | undefined;
  forecast: DraftingForecast | null;
  /** As it was in the end: shortened, and with the lengths that its text really had. */
  workload: Workload;
  /** The winner on pp512 and tg128. */
  standard: Standard | null;
  alternatives: Alternative[];
  /** Where the budget cut the work short: one that holds the whole proof. */
  budgetForProofSeconds: number | null;
  filledContext: boolean;
  peak: Result["peak"];
  warnings: Warning[];
  seconds: { search: number; confirm: number; engine: number };
}

const LOSS_REASONS = {
  within: "smaller-cache",
  over: "over-max-kld",
  unclear: "loss-unknown",
  unmeasured: "loss-unknown",
} as const;

const SHORT_OF_TIME: readonly string[] = ["budget-short", "few-pairs", "unconfirmed", UNTUNED];

type Result = NonNullable<Confirmation["result"]>;

/** Finds the fastest candidate, and proves its gain over the baseline. See docs/tune.md. */
export async function search(
  problem: Problem,
  control: SearchControl,
  steps: readonly Step[] = STEPS,
): Promise<Outcome> {
  const context = new SearchContext(problem, control);
  const { runner, log } = context;
  const started = control.now();
  try {
    const screening = await unlessOutOfTime(screenEngines(context, steps));
    if (!screening) throw budgetTooShort();
    const screened = control.now();
    runner.reserveSeconds = 0;
    const { finalists, result: confirmed } = await confirm(context, screening.finalists);
    const result = confirmed ?? unconfirmed(context, finalists);
    const { winner, arms, filledContext } = result;
    const roundSeconds = (control.now() - screened) / winner.runs.length;
    const isShort =
      runner.budgetSeconds < Infinity && log.warnings.some(({ id }) => SHORT_OF_TIME.includes(id));
    const baseline = arms.find(({ role }) => role === "baseline") ?? null;
    // Defaults that met no rival are not shown to be the fastest.
    const untested =
      log.incomplete && winner === baseline && !arms.some(({ role }) => role === "exact");
    const gain = untested ? inconclusive(finalists) : result.gain;
    checkPromptCache(context, winner.candidate);
    checkCacheInRam(context, winner.candidate);
    checkCacheNeeded(context, winner.candidate, screening.finalists);
    const switching = switchingOf(context, arms);
    const standard = await measureStandard(context, winner);
    const alternatives = [
      ...runnersUp(context, finalists, screening.passedOver, { ...result, gain }),
      ...(await tighterMargin(context, winner)),
    ];
    return {
      trials: log.trials,
      winner,
      baseline,
      others: arms.filter((arm) => arm !== winner && arm !== baseline),
      gain,
      gains: untested ? [] : result.gains,
      loss: context.losses.ofWinner(winner.candidate),
      switching,
      forecast: context.forecast,
      workload: asMeasured(context.problem.workload, winner.runs),
      standard,
      alternatives: alternatives.filter(({ ratio }) => ratio > 1),
      budgetForProofSeconds: isShort ? budgetForProof(context, finalists, roundSeconds) : null,
      filledContext,
      peak: result.peak,
      warnings: log.warnings,
      seconds: {
        search: screened - started,
        confirm: control.now() - screened,
        engine: runner.engineSeconds,
      },
    };
  } finally {
    log.skipUnfinished();
    await runner.release();
  }
}

/** Says so when a smaller cache won for want of any other. */
function checkCacheNeeded(
  { losses, log, problem }: SearchContext,
  winner: Candidate,
  finalists: readonly Finalist[],
): void {
  const loss = losses.ofWinner(winner);
  if (!loss || !finalists.every(({ candidate }) => losses.shrinks(candidate))) return;
  const doubt = {
    within: "",
    over: ", and that loses more than --max-kld allows",
    unclear: ", and that may lose more than --max-kld allows",
    unmeasured: ", and what that loses could not be measured",
  }[loss.verdict];
  log.warn(
    "needs-smaller-cache",
    `Nothing fits a context of ${problem.workload.ctx} without a ${cacheName(winner.settings)} cache${doubt}. To do without it, lower --ctx or use a smaller file.`,
  );
}

/** With no time for one round: the baseline, or else what loads, on its one brief run. */
function unconfirmed(context: SearchContext, finalists: readonly Finalist[]): Result {
  const baseline = baselineOf(finalists);
  const run = context.briefRun(baseline);
  if (!run) throw budgetTooShort();
  context.log.warn(
    "unconfirmed",
    "The budget left no time for confirming runs, so the speeds are from one short request.",
  );
  const arm = baseline && { ...run, role: "baseline" as const };
  return {
    winner: arm ?? run,
    arms: arm ? [arm] : [],
    gain: baseline && inconclusive(finalists),
    gains: [],
    challenges: new Map(),
    filledContext: false,
  };
}

function inconclusive(finalists: readonly Finalist[]): Comparison {
  const ratio = finalists.findLast(({ role }) => role === "exact")?.ratio ?? 1;
  return { ratio, low: null, high: null, verdict: "inconclusive" };
}

function runnersUp(
  context: SearchContext,
  finalists: readonly Finalist[],
  passedOver: readonly Rated[],
  { winner, arms, gain, challenges }: Result,
): Alternative[] {
  const { problem } = context;
  const won = finalists.find(({ candidate }) => candidate === winner.candidate);
  const losers = finalists.flatMap(({ role, candidate, ratio }): Alternative | [] => {
    if (role === "baseline" || candidate === winner.candidate) return [];
    // The answer has a place of its own for the other side of a race of engines.
    if (needsClientClock(problem.engines) && candidate.engine !== winner.candidate.engine)
      return [];
    const challenge = challenges.get(candidate);
    if (challenge?.outsideLimits)
      return { reason: "outside-limits", candidate, ratio: challenge.ratio };
    if (challenge?.slowerOn.length) {
      return {
        reason: "slower-on-a-kind",
        candidate,
        ratio: challenge.ratio,
        slowerOn: challenge.slowerOn,
      };
    }
    if (role === "lossy")
      return {
        reason: "smaller-cache",
        candidate,
        ratio: challenge?.ratio ?? ratio,
      };
    if (challenge)
      return challenge.verdict !== "no-change"
        ? { reason: "unproven", candidate, ratio: challenge.ratio }
        : [];
    if (won?.role === "baseline" && gain?.verdict === "inconclusive")
      return { reason: "unproven", candidate, ratio };
    // Without a baseline or a round, the winner is merely the fastest that was loaded.
    if (arms.length > 0 || cannotDiffer(winner.candidate, candidate, problem)) return [];
    return {
      reason: "unproven",
      candidate,
      ratio: context.cost(winner.candidate.pace) / context.cost(candidate.pace),
    };
  });
  // Each was held against the best of its own make of engine, and not against another's.
  const comparable = passedOver.filter(
    ({ candidate }) =>
      !needsClientClock(problem.engines) || candidate.engine === winner.candidate.engine,
  );
  const smallerCaches = comparable.map(({ candidate, ratio }): Alternative => {
    const allowed = cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv);
    const loss = context.losses.of(candidate);
    return {
      reason: allowed ? LOSS_REASONS[loss?.verdict ?? "within"] : "below-min-kv",
      candidate,
      ratio: ratio / (won?.role === "lossy" ? won.ratio : 1),
      ...(loss && { loss }),
    };
  });
  return [...losers, ...smallerCaches.filter(({ ratio }) => ratio >= CACHE_PREMIUM)];
}

export function budgetTooShort(): WorkError {
  return new WorkError(
    "budget-too-short",
    "The budget ended before one request could be timed.",
    "Raise --budget. The same command resumes.",
  );
}
