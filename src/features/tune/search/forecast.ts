import { geometricMean, median } from "simple-statistics";
import type { Served } from "../../../engines/engine.ts";
import { warmUpTokens } from "../../../engines/timed-request.ts";
import { seededRandom } from "../../../system/random.ts";
import { type Arm, PAIRS } from "./confirm.ts";
import { looksCold, workloadSeconds } from "./cost.ts";
import { unlessOutOfTime } from "./meter.ts";
import type { Journal, Problem, SearchControl } from "./problem.ts";
import { budgetTooShort, search } from "./search.ts";
import { type Sighting, SpeedGuess } from "./speed-guess.ts";
import { standIn, type VirtualMachine } from "./stand-in.ts";
import { CannotStart, startEngine } from "./start.ts";
import { Workbench } from "./workbench.ts";

const REHEARSALS = 15;
/** What the rules of thumb may be out by, beyond what the rehearsals differ in. */
const MODEL_ERROR = 1.25;
/** A longer load is too dear to repeat for the sake of a forecast. */
const MAX_SECOND_LOOK_SECONDS = 60;
/** Starting, polling and ending a server. More than the most is a cold start, which does not recur. */
const OVERHEAD_SECONDS = { least: 0.1, most: 0.5 } as const;

export interface Forecast {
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

/** The real beginning of a search. */
interface Opening {
  bench: Workbench;
  run: Arm;
  seen: Sighting;
  journal: Journal;
  seconds: number;
}

/**
 * Makes the search's first measurement, and then rehearses the whole search on stand-ins for the
 * engines. The same tune resumes from that measurement.
 */
export async function forecast(problem: Problem, control: SearchControl): Promise<Forecast> {
  const budgetSeconds = control.deadline - control.now();
  const opening = await open(problem, control);
  const rehearsals = [];
  for (let seed = 1; seed <= REHEARSALS; seed++) {
    control.signal?.throwIfAborted();
    rehearsals.push(await rehearse(problem, opening, budgetSeconds, seed));
  }
  const times = rehearsals.map(({ seconds }) => seconds);
  const expected = Math.min(geometricMean(times), budgetSeconds);
  const { loadSeconds, pp, tg } = opening.seen.run;
  return {
    loads: median(rehearsals.map(({ loads }) => loads)),
    trials: median(rehearsals.map(({ trials }) => trials)),
    pairs: median(rehearsals.map(({ pairs }) => pairs)),
    seconds: {
      expected,
      low: Math.min(expected, Math.min(...times) / MODEL_ERROR),
      high: Math.min(Math.max(...times) * MODEL_ERROR, budgetSeconds),
    },
    loadSeconds,
    pp,
    tg,
  };
}

async function open(problem: Problem, control: SearchControl): Promise<Opening> {
  const bench = new Workbench(problem, control);
  const { meter } = bench;
  try {
    const run = await unlessOutOfTime(firstRun(bench));
    if (!run) throw budgetTooShort();
    const { candidate, workload } = run;
    const first = run.runs[0] as Served;
    const onDevice = bench.placer(candidate.engine).deviceNames.length > 0;
    const warmUp = { ...workload, promptTokens: warmUpTokens(workload.promptTokens, onDevice) };
    const working =
      workloadSeconds(workload, first) + workloadSeconds({ ...warmUp, genTokens: 2 }, first);
    const spare = meter.engineSeconds - first.loadSeconds - working;
    const overheadSeconds = Math.min(
      OVERHEAD_SECONDS.most,
      Math.max(OVERHEAD_SECONDS.least, spare),
    );
    // A run from the journal took no time now.
    const seconds = Math.max(meter.engineSeconds, first.loadSeconds + working);
    const journal = meter.used;
    const warm = await secondLook(problem, control, bench, run);
    const { engine, settings, automatic } = candidate;
    const places = automatic && engine.traits.placesItself && problem.given?.ngl === undefined;
    const fitted = onDevice && places && engine.traits.instrument === "llama-server";
    const seen = { settings, workload, run: warm ?? first, fitted, overheadSeconds };
    return { bench, run, seen, journal, seconds };
  } finally {
    await meter.release();
  }
}

/** Of the first engine that starts. */
async function firstRun(bench: Workbench): Promise<Arm | null> {
  const errors: CannotStart[] = [];
  for (const engine of bench.problem.engines) {
    try {
      return bench.briefRun((await startEngine(bench, engine)).baseline);
    } catch (error) {
      if (!(error instanceof CannotStart)) throw error;
      errors.push(error);
    }
  }
  throw errors[0];
}

/** A cold disk and a GPU's first kernels slow only the first run. It is no part of the search. */
async function secondLook(
  problem: Problem,
  control: SearchControl,
  first: Workbench,
  { candidate, workload, runs }: Arm,
): Promise<Served | null> {
  const { loadSeconds } = runs[0] as Served;
  if (!looksCold(problem.model, loadSeconds) || loadSeconds > MAX_SECOND_LOOK_SECONDS) return null;
  await first.meter.release();
  const { meter } = new Workbench(problem, { ...control, journal: {}, checkpoint: undefined });
  const serving = meter.serve({ candidate, workload }).finally(() => meter.release());
  const outcome = await unlessOutOfTime(serving);
  return outcome && !("failure" in outcome) ? outcome : null;
}

async function rehearse(
  problem: Problem,
  { bench, run, seen, journal, seconds }: Opening,
  budgetSeconds: number,
  seed: number,
): Promise<{ seconds: number; loads: number; trials: number; pairs: number }> {
  const random = seededRandom(seed);
  const guess = new SpeedGuess(problem, bench.placer(run.candidate.engine), seen, random);
  const machine: VirtualMachine = { seconds: 0, loads: Object.keys(journal).length, guess, random };
  const { trials, winner, baseline, others, warnings } = await search(
    {
      ...problem,
      seed,
      engines: problem.engines.map((engine) => standIn(engine, machine)),
      reference: problem.reference && standIn(problem.reference, machine),
    },
    {
      now: () => machine.seconds,
      deadline: budgetSeconds,
      journal: { ...journal },
      // The opening comes from the journal, and is charged as its first trial begins.
      onEvent: ({ type }) => {
        if (type === "trial") machine.seconds = Math.max(machine.seconds, seconds);
      },
    },
  );
  const said = (id: string): boolean => warnings.some((warning) => warning.id === id);
  // Where no rival led, these are the pairs that one would have been given.
  const spare = said("few-pairs") ? 0 : Math.max(0, budgetSeconds - machine.seconds);
  const perRun = median(
    winner.runs.map((one) => one.loadSeconds + workloadSeconds(winner.workload, one)),
  );
  const unopposed = Math.min(
    PAIRS[problem.mode],
    Math.floor((winner.runs.length + spare / perRun) / 2),
  );
  const opposed = others.length > 0 || (baseline !== null && winner !== baseline);
  const rounds = opposed ? winner.runs.length : unopposed;
  const pairs = said("unconfirmed") ? 0 : rounds;
  return { seconds: machine.seconds, loads: machine.loads, trials: trials.length, pairs };
}
