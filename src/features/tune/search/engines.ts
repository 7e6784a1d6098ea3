/** A race of engines: each is searched by itself, and the best of all are confirmed together. */
import type { Engine } from "../../../engines/engine.ts";
import { type Comparison, comparePairs } from "../../../measure/stats/comparison.ts";
import { startOnce } from "./builds.ts";
import { baselineOf, LEAST_PAIRS, PAIRS, roundsSeconds } from "./confirm/rounds.ts";
import { type Finalist, type FinalistArm, judge } from "./confirm/verdict.ts";
import type { Arm, SearchContext } from "./context.ts";
import type { Candidate } from "./problem.ts";
import { OVERRUN, unlessOutOfTime } from "./runner.ts";
import { announceGuess, fitWorkload, MIN_SEARCH_SHARE, searches } from "./schedule.ts";
import { type Screening, screen } from "./screen.ts";
import type { Step } from "./stages/all.ts";
import { CannotStart } from "./start.ts";

export interface Switching {
  /** The best on the baseline's engine, and its gain as a tune of that engine alone would give it. */
  stay: Arm;
  stayGain: Comparison | null;
  /** The best on any other engine, against that. */
  move: Arm;
  moveGain: Comparison;
}

/** The id of the warning that the engines were compared, and not tuned. */
export const UNTUNED = "engines-untuned";

/** Short of time, the comparison of the engines comes before the tuning of any. */
export async function screenEngines(
  context: SearchContext,
  steps: readonly Step[],
): Promise<Screening> {
  const { runner, log, problem } = context;
  const [own = [], ...others] = searches(problem.engines);
  if (others.length === 0) return screen(context, steps, own);

  const baselines = await startAll(context, [own, ...others]);
  const started = baselines.filter((one) => one !== null);
  const untuned = started.map(
    (candidate, at): Finalist => ({ role: at === 0 ? "baseline" : "exact", candidate, ratio: 1 }),
  );
  // Tuning gives each engine a second finalist.
  const isShort = !affords(context, [...untuned, ...untuned], PAIRS[problem.mode]);
  if (baselines[0] && started.length === baselines.length && isShort) {
    log.warn(
      UNTUNED,
      "The budget had room only to compare the engines as they are, so none was tuned.",
    );
    return { finalists: untuned, passedOver: [] };
  }

  const prepare = (index: number, found: readonly Finalist[]): void => {
    const count = others.length - index;
    const share = (count * MIN_SEARCH_SHARE) / (others.length + 1);
    context.laterSearches = {
      count,
      seconds: share && runner.budgetSeconds < Infinity ? share * runner.budgetSeconds : 0,
    };
    const later = baselines.slice(index + 1).filter((one) => one !== null);
    context.otherFinalists = [...found.map(({ candidate }) => candidate), ...later];
  };
  prepare(0, []);
  const all = await screen(context, steps, own);
  const fewest = all.finalists.slice(0, 1);
  for (const [index, engines] of others.entries()) {
    runner.reserveSeconds -= context.laterSearches.seconds;
    prepare(index + 1, all.finalists);
    const found = await unlessOutOfTime(screen(context, steps, engines)).catch((error: unknown) => {
      if (!(error instanceof CannotStart)) throw error;
      log.warn(`engine-failed-${engines[0]?.facts.id}`, error.message);
    });
    if (found === null)
      log.warn("engine-untried", `The budget left no time for ${engines[0]?.facts.id}.`);
    const entered = found ? challengers(found.finalists) : [];
    all.finalists.push(...entered);
    fewest.push(...entered.slice(-1));
  }
  if (fewest.length === 1 || affords(context, all.finalists, LEAST_PAIRS)) return all;
  if (fewest.length < all.finalists.length) {
    const message = "The budget had room only to compare the engines, so the first ran as it is.";
    log.warn(UNTUNED, message);
  }
  return { ...all, finalists: fewest };
}

/** The baseline of each search, or `null` where there is none. The search itself reports why. */
async function startAll(
  context: SearchContext,
  all: readonly Engine[][],
): Promise<(Candidate | null)[]> {
  announceGuess(context);
  const baselines: (Candidate | null)[] = [];
  for (const [engine] of all) {
    const start = await unlessOutOfTime(startOnce(context, engine as Engine)).catch(
      (error: unknown) => {
        if (!(error instanceof CannotStart)) throw error;
      },
    );
    baselines.push(start?.baseline ?? null);
  }
  const [slowest] = baselines
    .filter((one) => one !== null)
    .sort((a, b) => context.cost(b.pace) - context.cost(a.pace));
  if (slowest) fitWorkload(context, slowest);
  return baselines;
}

/** Whether all that is left of the budget holds so many rounds. */
function affords(context: SearchContext, finalists: readonly Finalist[], rounds: number): boolean {
  const { secondsLeft, reserveSeconds } = context.runner;
  const candidates = finalists.map(({ candidate }) => candidate);
  const seconds = roundsSeconds(context, candidates, baselineOf(finalists), rounds);
  return OVERRUN * seconds <= secondsLeft + reserveSeconds;
}

/** Another engine's defaults are no baseline, and run only where its search found nothing better. */
function challengers(finalists: readonly Finalist[]): Finalist[] {
  const exact = finalists.filter(({ role }) => role === "exact");
  const entered = exact.length > 0 ? exact : finalists.filter(({ role }) => role === "baseline");
  return entered.map(({ candidate }) => ({ role: "exact", candidate, ratio: 1 }));
}

/** `null` unless engines of two searches were confirmed. */
export function switchingOf(
  context: SearchContext,
  arms: readonly FinalistArm[],
): Switching | null {
  const { objective, problem } = context;
  const [own = [], ...others] = searches(problem.engines);
  const staying = arms.filter(({ candidate }) => own.includes(candidate.engine));
  const moving = arms.filter((arm) => !staying.includes(arm));
  if (staying.length === 0 || moving.length === 0) {
    const message = "The engines were not timed side by side, so this says nothing of switching.";
    if (others.length > 0) context.log.warn("engines-not-compared", message);
    return null;
  }
  const { winner: stay, gain: stayGain } = judge(staying, objective, problem.workload.text?.load);
  const overall = judge(arms, objective, problem.workload.text?.load).winner;
  const move =
    moving.find((arm) => arm === overall) ??
    judge(moving, objective, problem.workload.text?.load).winner;
  const costs = ({ runs }: Arm): number[] => runs.map((run) => objective.cost(run));
  const lengths = [stay, move].map(({ runs }) =>
    (runs[0]?.requests ?? []).reduce((sum, one) => sum + one.promptTokens + one.cachedTokens, 0),
  );
  if (lengths[0] !== lengths[1]) {
    const [ours, theirs] = [stay, move].map(
      ({ candidate }, at) => `${lengths[at]} tokens on ${candidate.engine.facts.kind}`,
    );
    const message = `Each engine adds its own chat template and system prompt, so the same requests were ${ours} and ${theirs}. The times include that.`;
    context.log.warn("other-prompts", message);
  }
  const adapted = [stay, move].find(({ candidate }) => candidate.engine.traits.hasAdapter);
  if (adapted) {
    const message = `The weights are different: only ${adapted.candidate.engine.facts.kind} ran the model with its adapter.`;
    context.log.warn("other-weights", message);
  }
  return { stay, stayGain, move, moveGain: comparePairs(costs(stay), costs(move)) };
}
