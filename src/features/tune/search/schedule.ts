/** Shares the budget between search and confirmation, and tells the listener how long is left. */
import { sum } from "simple-statistics";
import {
  looksCold,
  typicalLoadSeconds,
  typicalPace,
  workloadSeconds,
} from "../../../measure/pace.ts";
import { LONE_RUNS, PAIRS, roundsSeconds } from "./confirm/rounds.ts";
import type { SearchContext } from "./context.ts";
import { followUpCost } from "./follow-ups.ts";
import type { Candidate, Mode } from "./problem.ts";
import { cannotDiffer } from "./race/group.ts";
import { raceCost } from "./race/race.ts";
import { OVERRUN } from "./runner.ts";
import type { Step } from "./stages/all.ts";
import { proposalsOf, type SearchState } from "./stages/stage.ts";

/** However slow confirmation is, the search keeps this share of the budget. */
const MIN_SEARCH_SHARE = 0.4;
/** A whole tune, in fresh processes that each time one request. */
const TYPICAL_RUNS: Readonly<Record<Mode, number>> = { quick: 18, thorough: 38 };

/** Before anything has been timed. */
export function announceGuess(context: SearchContext): void {
  const { model, hardware, workload, mode, engines } = context.problem;
  const onDevice = engines.some(
    (engine) => context.placer({ engine, model }).deviceNames.length > 0,
  );
  const pace = typicalPace(model, onDevice, hardware.cpu.usableThreads);
  context.announce(
    TYPICAL_RUNS[mode] * (typicalLoadSeconds(model) + workloadSeconds(workload, pace)),
  );
}

/** Keeps time back for the confirmation, and announces what it and these steps will take. */
export function planRest(
  context: SearchContext,
  baseline: Candidate | null,
  state: SearchState,
  steps: readonly Step[],
): void {
  const { runner, problem } = context;
  const { incumbent } = state;
  const pair = [baseline ?? incumbent, incumbent];
  const later = followUpCost(context, incumbent).seconds;
  const paired = roundsSeconds(context, pair, baseline, PAIRS[problem.mode]);
  runner.reserveSeconds = reserveSeconds(context, pair, baseline, paired + later);

  const lone = roundsSeconds(context, [incumbent], baseline, LONE_RUNS);
  const unrivalled = baseline && cannotDiffer(baseline, incumbent, problem);
  const races = steps.map(
    (step) => raceCost(context, incumbent, proposalsOf(context, step, state)).seconds,
  );
  const expected = (unrivalled ? (paired + lone) / 2 : paired) + later + sum(races);
  context.announce(expected * coldLoadCorrection(context, incumbent));
}

export function reserveSeconds(
  context: SearchContext,
  pair: readonly Candidate[],
  baseline: Candidate | null,
  wanted: number,
): number {
  const most = (1 - MIN_SEARCH_SHARE) * context.runner.budgetSeconds;
  if (!context.runner.slowLoads) return Math.min(wanted, most);
  // Part of a pair proves nothing, and may pay for a whole trial.
  for (let rounds = PAIRS[context.problem.mode]; rounds > 0; rounds--) {
    const seconds = OVERRUN * roundsSeconds(context, pair, baseline, rounds);
    if (seconds <= most) return seconds;
  }
  return 0;
}

/** A first load from a cold disk makes every later one seem as slow, until they show otherwise. */
function coldLoadCorrection(context: SearchContext, candidate: Candidate): number {
  const { runner, problem } = context;
  const { model, pace } = candidate;
  const loadSeconds = runner.loadSeconds(candidate);
  if (!runner.firstLoadOnly || !looksCold(model, loadSeconds)) return 1;
  if (runner.timeOverForecast !== null) return Math.min(1, runner.timeOverForecast);
  if (model.summary.sizeBytes >= context.placer(candidate).ramBytes) return 1;
  const request = workloadSeconds(problem.workload, pace);
  return (typicalLoadSeconds(model) + request) / (loadSeconds + request);
}
