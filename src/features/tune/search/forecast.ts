/** `--dry-run`: the search's first measurement, and from it the cost of the steps that would follow. */
import { withoutDrafting } from "./stages/drafting.ts";
import { sum } from "simple-statistics";
import { sameSettings } from "../../../engines/compare-settings.ts";
import type { Workload } from "../../../engines/engine.ts";
import { looksCold, typicalPace, workloadSeconds } from "../../../measure/pace.ts";
import type { TimedRun } from "../../../measure/timer.ts";
import type { TuneHeader } from "../record.ts";
import { LONE_RUNS, pairsFor, roundsSeconds } from "./confirm/rounds.ts";
import { type Arm, SearchContext } from "./context.ts";
import { followUpCost } from "./follow-ups.ts";
import { likeliest, withoutPoorValues } from "./placement/first-guess.ts";
import { TIGHT_SHARE } from "./placement/placer.ts";
import { type Candidate, type Problem, type SearchControl, withPace } from "./problem.ts";
import { raceCost } from "./race/race.ts";
import { unlessOutOfTime } from "./runner.ts";
import type { Cost } from "./costs.ts";
import { fitWorkload, reserveSeconds, rivalStages, searches, textCost } from "./schedule.ts";
import { budgetTooShort } from "./search.ts";
import { STEPS } from "./stages/all.ts";
import { proposalsOf } from "./stages/stage.ts";
import { CannotStart, startEngine } from "./start.ts";

export interface Forecast {
  workload: Workload;
  /** Of the model, the first one included. */
  loads: number;
  trials: number;
  /** Confirming rounds; fewer than the mode's when the budget is short. */
  pairs: number;
  /** The whole tune from its start, and the least and the most that it may take. */
  seconds: { expected: number; low: number; high: number };
  /** What the one real load measured. */
  loadSeconds: number;
  pp: number;
  tg: number;
}

/** What `tune --dry-run` gives. It is not stored. */
export interface TunePlan extends Omit<TuneHeader, "kind" | "trials">, Forecast {
  kind: "plan";
  budgetSeconds: number | null;
}

/** A longer load is too slow to repeat for the sake of a forecast. */
const MAX_SECOND_LOAD_SECONDS = 60;
/** What the rules of thumb may be out by, beyond whether a rival leads. */
const MODEL_ERROR = 1.5;
/** The depth at which attention doubles a prompt's time. */
const DOUBLING_DEPTH = 20_000;
/** Only a server that places its own layers spends this, and it is never most of a load. */
const FITTING = { seconds: 1, mostShare: 0.4 } as const;
/**
 * Brief trials to find how much to offload: at all, where a spill must be bisected, where a part
 * stays in RAM and the choice of that part is raced, and for each further device, which is raced
 * for its place in the order and for the other split modes.
 */
const PLACING_TRIALS = { least: 3, spill: 12, overflow: 6, perDevice: 10 } as const;
/** How often a rival leads a sound baseline in the probes, and so must be confirmed. Idle CPUs, slots and drafting make it likely. */
const RIVAL_CHANCE = { usual: 0.15, likely: 0.7 } as const;
/** How prompt speed grows with the micro-batch while weights cross the bus for each. */
const BUS_EXPONENT = 0.75;

/** The same tune resumes from the measurement that this makes. */
export async function forecast(problem: Problem, control: SearchControl): Promise<Forecast> {
  const context = new SearchContext(problem, control);
  const { runner } = context;
  const first = await unlessOutOfTime(firstRun(context)).finally(() => runner.release());
  if (!first) throw budgetTooShort();
  const cold = first.runs[0] as TimedRun;
  const run = (await warmRun(problem, control, first)) ?? cold;
  const { candidate } = first;
  const fitted =
    candidate.automatic && candidate.engine.serving?.runsCommand && onDevice(context, candidate);
  const fitting = fitted ? Math.min(FITTING.seconds, FITTING.mostShare * run.loadSeconds) : 0;
  runner.costs.noteLoad(candidate, run.loadSeconds - fitting);

  fitWorkload(context, candidate);
  const slowdown = crossesBus(context, candidate) ? 1 : slowdownAt(context.problem.workload);
  const baseline = withPace(candidate, { pp: run.pp / slowdown, tg: run.tg });
  const likely = likelyWinner(context, baseline);
  // A run from the journal took no time now.
  const opening = Math.max(
    runner.engineSeconds,
    cold.loadSeconds + workloadSeconds(first.workload, cold),
  );
  const [opposed, unopposed] = [[baseline, likely], [baseline]].map((finalists) =>
    costOfRest(context, { baseline, likely, finalists }, runner.budgetSeconds - opening),
  ) as [Plan, Plan];
  const idleCpus =
    !onDevice(context, baseline) && candidate.settings.threads < problem.hardware.cpu.usableThreads;
  const textRivals = rivalStages(context, likely).length > 0;
  const chance =
    likely === baseline ? RIVAL_CHANCE[idleCpus || textRivals ? "likely" : "usual"] : 1;
  // In a race of engines, each other search is taken to cost what the first does.
  const { length: count } = searches(problem.engines);
  const total = (seconds: number): number =>
    Math.min(count * (opening + seconds), runner.budgetSeconds);
  const usual = chance > 0.5 ? opposed : unopposed;
  return {
    workload: context.problem.workload,
    loads: count * (1 + Math.round(usual.loads)),
    trials: count * (1 + usual.trials),
    pairs: opposed.rounds,
    seconds: {
      expected: total(opposed.seconds ** chance * unopposed.seconds ** (1 - chance)),
      low: total(Math.min(unopposed.seconds, opposed.seconds) / MODEL_ERROR),
      high: total(opposed.seconds * MODEL_ERROR),
    },
    loadSeconds: run.loadSeconds,
    pp: run.pp,
    tg: run.tg,
  };
}

interface Plan extends Cost {
  trials: number;
  rounds: number;
}

/** Placing, racing, confirming these finalists and following up, as far as `budgetSeconds` go. */
function costOfRest(
  context: SearchContext,
  {
    baseline,
    likely,
    finalists,
  }: { baseline: Candidate; likely: Candidate; finalists: Candidate[] },
  budgetSeconds: number,
): Plan {
  const { runner } = context;
  const confirming = (rounds: number): number =>
    roundsSeconds(context, finalists, baseline, rounds);
  const later = followUpCost(context, likely);
  const pairs = pairsFor(context, rivalStages(context, likely).includes("drafting"));
  const reserve = reserveSeconds(
    context,
    [baseline, likely],
    baseline,
    confirming(pairs) + later.seconds,
  );

  const placing = placingTrials(context, baseline, likely);
  const brief = runner.costs.runSeconds([
    { candidate: likely, workload: context.briefWorkload(likely) },
  ]);
  const probed = withoutDrafting(context, likely);
  const text = textCost(context, probed);
  const races = [
    ...STEPS.map((step) =>
      raceCost(context, probed, proposalsOf(context, step, { incumbent: probed, start: probed })),
    ),
    { ...text, rivals: text.loads },
  ];
  const wanted = placing * brief + sum(races.map(({ seconds }) => seconds));
  const share = Math.min(1, Math.max(0, budgetSeconds - reserve) / wanted || 0);

  const left = budgetSeconds - share * wanted;
  let rounds = finalists.length > 1 ? pairs : LONE_RUNS;
  while (rounds > 0 && confirming(rounds) > left) rounds--;
  const followsUp = confirming(rounds) + later.seconds <= left;
  return {
    rounds,
    trials: Math.round(share * (placing + sum(races.map(({ rivals }) => rivals)))),
    loads:
      share * (placing + sum(races.map(({ loads }) => loads))) +
      rounds * finalists.length +
      (followsUp ? later.loads : 0),
    seconds: share * wanted + confirming(rounds) + (followsUp ? later.seconds : 0),
  };
}

function placingTrials(context: SearchContext, baseline: Candidate, likely: Candidate): number {
  const { deviceNames } = context.placer(baseline);
  if (context.runner.slowLoads || !needsPlacing(context, baseline))
    return likely === baseline ? 0 : 1;
  const { least, spill, overflow, perDevice } = PLACING_TRIALS;
  const spilled = likely.pace.tg > 2 * baseline.pace.tg;
  const more = (spilled ? spill : 0) + (crossesBus(context, baseline) ? overflow : 0);
  return least + more + perDevice * (deviceNames.length - 1);
}

/** The baseline itself, unless it has plainly poor values or its placement is open to question. */
function likelyWinner(context: SearchContext, baseline: Candidate): Candidate {
  const { model, settings, pace } = baseline;
  const sound = withoutPoorValues(context, baseline);
  if (sameSettings(sound, settings) && !needsPlacing(context, baseline)) return baseline;
  const likely = {
    ...baseline,
    settings: likeliest(context, { ...baseline, settings: sound }),
    automatic: false,
  };
  const gain = (name: "threads" | "threadsBatch" | "ubatch"): number =>
    Math.max(1, likely.settings[name] / settings[name]);
  if (crossesBus(context, baseline))
    return withPace(likely, { ...pace, pp: pace.pp * gain("ubatch") ** BUS_EXPONENT });
  // A GPU that holds it all and is far slower than usual has spilled, which the search ends.
  if (onDevice(context, baseline))
    return withPace(likely, { ...pace, tg: Math.max(pace.tg, typicalPace(model, true, 1).tg) });
  // Generation is bound by memory, which a few threads saturate.
  return withPace(likely, {
    pp: pace.pp * gain("threadsBatch"),
    tg: pace.tg * gain("threads") ** 0.7,
  });
}

function crossesBus(context: SearchContext, candidate: Candidate): boolean {
  return onDevice(context, candidate) && !context.placer(candidate).offloadsAll(candidate.settings);
}

function onDevice(context: SearchContext, candidate: Candidate): boolean {
  return context.placer(candidate).fullness(candidate.settings) > 0;
}

function needsPlacing(context: SearchContext, candidate: Candidate): boolean {
  const placer = context.placer(candidate);
  const roomy =
    placer.offloadsAll(candidate.settings) && placer.fullness(candidate.settings) < TIGHT_SHARE;
  return onDevice(context, candidate) && (!roomy || placer.deviceNames.length > 1);
}

/** Of the workload's prompt, against a short one on an empty cache. */
function slowdownAt({ depth, promptTokens }: Workload): number {
  return 1 + (depth + promptTokens / 2) / DOUBLING_DEPTH;
}

/** Of the first engine that starts. */
async function firstRun(context: SearchContext): Promise<Arm | null> {
  const { engines, model } = context.problem;
  const errors: CannotStart[] = [];
  for (const engine of engines) {
    try {
      return context.briefRun((await startEngine(context, { engine, model })).baseline);
    } catch (error) {
      if (!(error instanceof CannotStart)) throw error;
      errors.push(error);
    }
  }
  throw errors[0];
}

/** A cold disk and a GPU's first kernels slow only the first run. This one is no part of the search. */
async function warmRun(
  problem: Problem,
  control: SearchControl,
  { candidate, workload, runs }: Arm,
): Promise<TimedRun | null> {
  const { loadSeconds } = runs[0] as TimedRun;
  if (!looksCold(candidate.model, loadSeconds) || loadSeconds > MAX_SECOND_LOAD_SECONDS)
    return null;
  const { runner } = new SearchContext(problem, { ...control, journal: {}, checkpoint: undefined });
  const outcome = await unlessOutOfTime(
    runner.time({ candidate, workload }).finally(() => runner.release()),
  );
  return outcome && !("failure" in outcome) ? outcome : null;
}
