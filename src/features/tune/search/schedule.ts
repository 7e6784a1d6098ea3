/** Shares the budget between search and confirmation, and tells the listener how long is left. */
import type { Engine } from "../../../engines/engine.ts";
import { groupBy } from "../../../system/group-by.ts";
import { fitToSpeed } from "../../../measure/text/choose.ts";
import { searchWorkload } from "./race/text-race.ts";
import { sum } from "simple-statistics";
import {
  looksCold,
  typicalLoadSeconds,
  typicalPace,
  workloadSeconds,
} from "../../../measure/pace.ts";
import {
  baselineOf,
  LEAST_PAIRS,
  LONE_RUNS,
  PAIRS,
  pairsFor,
  roundsSeconds,
} from "./confirm/rounds.ts";
import type { Finalist } from "./confirm/verdict.ts";
import type { SearchContext } from "./context.ts";
import { followUpCost } from "./follow-ups.ts";
import { type Candidate, deploymentOf, type Mode } from "./problem.ts";
import { cannotDiffer } from "./race/group.ts";
import { raceCost } from "./race/race.ts";
import { OVERRUN } from "./runner.ts";
import type { Cost } from "./costs.ts";
import { type Step, TEXT_STAGES } from "./stages/all.ts";
import { proposalsOf, type SearchState } from "./stages/stage.ts";

/** However slow confirmation is, the search keeps this share of the budget. */
export const MIN_SEARCH_SHARE = 0.4;
/** A whole tune, in fresh processes that each time one request. */
const TYPICAL_RUNS: Readonly<Record<Mode, number>> = { quick: 18, thorough: 38 };

/** What one process may spend on the mixed workload, unless loading it takes longer. */
const MIXED_SECONDS: Readonly<Record<Mode, number>> = { quick: 12, thorough: 30 };
/** Of the budget, the most that probes leave for the stages that need text. */
const TEXT_SHARE = 0.2;

/** Builds of llama.cpp share their settings, so one search serves them all. */
export function searches(engines: readonly Engine[]): Engine[][] {
  return [...groupBy(engines, (one) => (one.traits.ownDefaults ? one.facts.id : "")).values()];
}

/** Shortens the mixed workload to the speed that has just been measured, and to the budget. */
export function fitWorkload(context: SearchContext, timed: Candidate): void {
  const { texts, workload, mode, engines } = context.problem;
  const { runner, log } = context;
  const loadSeconds = runner.costs.loadSeconds(timed);
  const runs = 2 * PAIRS[mode] * searches(engines).length;
  const affordable = ((1 - MIN_SEARCH_SHARE) * runner.budgetSeconds) / runs - loadSeconds;
  const seconds = Math.min(Math.max(MIXED_SECONDS[mode], loadSeconds), affordable);
  const fitted = texts && fitToSpeed(texts, workload, timed.pace, seconds);
  if (!fitted) return;
  context.resize(fitted.workload);
  log.warn(fitted.warning.id, fitted.warning.message);
}

/** What the stages that need text are expected to take. */
export function textCost(context: SearchContext, candidate: Candidate): Cost {
  if (!context.problem.texts) return { loads: 0, seconds: 0 };
  const loads = sum(TEXT_STAGES.map((stage) => stage.loads(context, candidate)));
  return {
    loads,
    seconds:
      loads * context.runner.costs.runSeconds([{ candidate, workload: searchWorkload(context) }]),
  };
}

/** The stages that need text and have a rival to time. Each may add a finalist. */
export function rivalStages(context: SearchContext, candidate: Candidate): string[] {
  const stages = context.problem.texts ? TEXT_STAGES : [];
  return stages.filter((stage) => stage.loads(context, candidate) > 1).map(({ name }) => name);
}

/** As `planRest`, once only those stages are left. */
export function planText(
  context: SearchContext,
  baseline: Candidate | null,
  incumbent: Candidate,
): void {
  const { runner } = context;
  const kept = planRest(context, baseline, { incumbent, start: incumbent }, []);
  runner.reserveSeconds -= kept;
  // Fewer rounds can prove a large gain, and five prove nothing without a rival.
  const firstLoad =
    OVERRUN *
    runner.costs.runSeconds([{ candidate: incumbent, workload: searchWorkload(context) }]);
  const least = roundsSeconds(
    context,
    [baseline ?? incumbent, incumbent, ...context.otherFinalists],
    baseline,
    LEAST_PAIRS,
  );
  const lacking = Math.max(0, firstLoad - runner.secondsLeft);
  if (runner.reserveSeconds - lacking >= least) runner.reserveSeconds -= lacking;
}

/** Before anything has been timed. */
export function announceGuess(context: SearchContext): void {
  const { model, hardware, workload, mode, engines } = context.problem;
  const onDevice = engines.some(
    (engine) => context.placer(deploymentOf(context.problem, engine)).deviceNames.length > 0,
  );
  const pace = typicalPace(model, onDevice, hardware.cpu.usableThreads);
  const most = workload.text?.name === "mixed" ? MIXED_SECONDS[mode] : Infinity;
  context.announce(
    TYPICAL_RUNS[mode] *
      (typicalLoadSeconds(model) + Math.min(most, workloadSeconds(workload, pace))),
  );
}

/** Keeps time back for what follows these steps, and announces all. Gives the part kept for text. */
export function planRest(
  context: SearchContext,
  baseline: Candidate | null,
  state: SearchState,
  steps: readonly Step[],
): number {
  const { runner, problem } = context;
  const { incumbent } = state;
  const unchanged = baseline && cannotDiffer(baseline, incumbent, problem);
  const text = textCost(context, incumbent).seconds;
  const rivals = rivalStages(context, incumbent);
  // The best of each such stage is a finalist beside the setting that it started from.
  const challengers = Math.max(1, rivals.length + (baseline && !unchanged ? 1 : 0));
  const pair = [baseline ?? incumbent, ...Array.from({ length: challengers }, () => incumbent)];
  const later = followUpCost(context, incumbent).seconds;
  const rounds = pairsFor(context, rivals.includes("drafting"));
  const paired = roundsSeconds(context, pair, baseline, rounds);
  const all = [...pair, ...context.otherFinalists];
  const keptForText = Math.min(
    text,
    (TEXT_SHARE * runner.budgetSeconds) / searches(problem.engines).length,
  );
  runner.reserveSeconds =
    context.laterSearches.seconds +
    keptForText +
    reserveSeconds(context, all, baseline, roundsSeconds(context, all, baseline, rounds) + later);

  const lone = roundsSeconds(context, [incumbent], baseline, LONE_RUNS);
  const unrivalled = text === 0 && unchanged;
  const races = steps.map(
    (step) => raceCost(context, incumbent, proposalsOf(context, step, state)).seconds,
  );
  const expected = (unrivalled ? (paired + lone) / 2 : paired) + later + text + sum(races);
  context.announce(
    (1 + context.laterSearches.count) * expected * coldLoadCorrection(context, incumbent),
  );
  return keptForText;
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

/**
 * A budget whose share for the proof holds every round, in whole minutes. `roundSeconds` is what one
 * really took. More time lets the search find more finalists, and `mixed` grow to its usual length.
 */
export function budgetForProof(
  context: SearchContext,
  finalists: readonly Finalist[],
  roundSeconds: number,
): number {
  const { runner, problem } = context;
  const found = finalists.map(({ candidate }) => candidate);
  const last = found.at(-1) as Candidate;
  const rivals = rivalStages(context, last);
  const arms = Math.max(found.length, 2 * searches(problem.engines).length + rivals.length);
  const round = Math.max(roundSeconds, roundsSeconds(context, found, baselineOf(finalists), 1));
  const load = runner.costs.loadSeconds(last);
  const grown =
    problem.workload.text?.name === "mixed"
      ? load + Math.max(MIXED_SECONDS[problem.mode], load)
      : 0;
  const runs = arms * pairsFor(context, rivals.includes("drafting"));
  const proof = runs * Math.max(round / found.length, grown) + followUpCost(context, last).seconds;
  const seconds = Math.max((OVERRUN * proof) / (1 - MIN_SEARCH_SHARE), 2 * runner.budgetSeconds);
  return 60 * Math.ceil(seconds / 60);
}

/** A first load from a cold disk makes every later one seem as slow, until they show otherwise. */
function coldLoadCorrection(context: SearchContext, candidate: Candidate): number {
  const { runner, problem } = context;
  const { model, pace } = candidate;
  const loadSeconds = runner.costs.loadSeconds(candidate);
  if (!runner.firstLoadOnly || !looksCold(model, loadSeconds)) return 1;
  if (runner.timeOverForecast !== null) return Math.min(1, runner.timeOverForecast);
  if (model.summary.sizeBytes >= context.placer(candidate).ramBytes) return 1;
  const request = workloadSeconds(problem.workload, pace);
  return (typicalLoadSeconds(model) + request) / (loadSeconds + request);
}
