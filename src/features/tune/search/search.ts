import { WorkError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import type { Workload } from "../../../engines/engine.ts";
import type { Sampled } from "../../../engines/probes.ts";
import { cacheRank } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import type { Comparison } from "../../../measure/stats/comparison.ts";
import { type Arm, PAIRS } from "./confirm.ts";
import { type Finals, runFinals } from "./finals.ts";
import {
  type Alternative,
  checkPromptCache,
  measureStandard,
  tighterMargin,
} from "./follow-ups.ts";
import { actAlike, CACHE_PREMIUM } from "./heat.ts";
import { unlessOutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import type { Problem, SearchControl, Trial } from "./problem.ts";
import { type Screening, screen } from "./screen.ts";
import { Workbench } from "./workbench.ts";

export interface Outcome {
  trials: Trial[];
  winner: Arm;
  baseline: Arm | null;
  /** The finalists that lost to the baseline or to the winner. */
  others: Arm[];
  gain: Comparison | null;
  /** The winner on pp512 and tg128. */
  standard: (Sampled & { workload: Workload }) | null;
  alternatives: Alternative[];
  /** The `unproven` alternative, when the budget left too few pairs to judge it. Show it first. */
  bestSoFar: Alternative | null;
  filledContext: boolean;
  warnings: Warning[];
  seconds: { search: number; confirm: number; engine: number };
}

/** Finds the fastest settings, and proves their gain over the baseline. See docs/tuning.md. */
export async function search(problem: Problem, control: SearchControl): Promise<Outcome> {
  const bench = new Workbench(problem, control);
  const { meter, logbook } = bench;
  const started = control.now();
  try {
    const screening = await unlessOutOfTime(screen(bench));
    if (!screening) throw budgetTooShort();
    const screened = control.now();
    meter.reserveSeconds = 0;
    const finals = (await runFinals(bench, screening.finalists)) ?? unconfirmed(bench, screening);
    const { winner, arms, filledContext } = finals;
    // Defaults that met no rival are not shown to be the fastest.
    const untested = logbook.incomplete && winner === arms.baseline && !arms.exact;
    const gain = untested ? inconclusive(screening) : finals.gain;
    checkPromptCache(bench, winner.candidate);
    const standard = await measureStandard(bench, winner);
    const alternatives = [
      ...runnersUp(problem, screening, { ...finals, gain }),
      ...(await tighterMargin(bench, winner)),
    ];
    const cutShort = !arms.exact || arms.exact.runs.length < PAIRS[problem.mode];
    const unproven = alternatives.find(({ reason }) => reason === "unproven");
    return {
      trials: logbook.trials,
      winner,
      baseline: arms.baseline,
      others: [arms.exact ?? [], arms.smallerCache ?? []].flat().filter((arm) => arm !== winner),
      gain,
      standard,
      alternatives,
      bestSoFar: (cutShort && unproven) || null,
      filledContext,
      warnings: logbook.warnings,
      seconds: {
        search: screened - started,
        confirm: control.now() - screened,
        engine: meter.engineSeconds,
      },
    };
  } finally {
    logbook.skipUnfinished();
    await meter.release();
  }
}

/** With no time for one round: the baseline, or else what loads, on its one brief run. */
function unconfirmed(bench: Workbench, screening: Screening): Finals {
  const { baseline } = screening.finalists;
  const winner = bench.briefRun(baseline);
  if (!winner) throw budgetTooShort();
  bench.logbook.warn(
    "unconfirmed",
    "The budget left no time for confirming runs, so the speeds are from one short request.",
  );
  return {
    winner,
    arms: { baseline: baseline && winner, exact: null, smallerCache: null },
    gain: baseline && inconclusive(screening),
    unprovenCache: null,
    filledContext: false,
  };
}

function inconclusive({ finalists, ratios }: Screening): Comparison {
  return {
    ratio: finalists.exact ? ratios.exact : 1,
    low: null,
    high: null,
    verdict: "inconclusive",
  };
}

function runnersUp(
  problem: Problem,
  { finalists, ratios, otherCaches }: Screening,
  { winner, arms, gain, unprovenCache }: Finals,
): Alternative[] {
  const { exact, smallerCache } = finalists;
  const alternatives: Alternative[] = [];
  const open = winner === arms.baseline && gain?.verdict === "inconclusive";
  if (exact && open) alternatives.push({ reason: "unproven", candidate: exact, ratio: gain.ratio });
  // Without a baseline or a round, the winner is merely the fastest that was loaded.
  if (exact && !arms.baseline && !arms.exact && !arms.smallerCache) {
    const ratio = objective(winner.candidate.pace, problem) / objective(exact.pace, problem);
    const differs = !actAlike(winner.candidate, exact, problem);
    if (differs) alternatives.push({ reason: "unproven", candidate: exact, ratio });
  }
  if (smallerCache && winner !== arms.smallerCache) {
    const ratio = unprovenCache?.ratio ?? ratios.smallerCache;
    alternatives.push({ reason: "smaller-cache", candidate: smallerCache, ratio });
  }
  for (const { candidate, ratio: overExact } of otherCaches) {
    const ratio = overExact / (winner === arms.smallerCache ? ratios.smallerCache : 1);
    const allowed = cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv);
    const reason = allowed ? "smaller-cache" : "below-min-kv";
    if (ratio >= CACHE_PREMIUM) alternatives.push({ reason, candidate, ratio });
  }
  return alternatives.filter(({ ratio }) => ratio > 1);
}

export function budgetTooShort(): WorkError {
  return new WorkError(
    "budget-too-short",
    "The budget ended before one request could be timed.",
    "Raise --budget. The same command resumes.",
  );
}
