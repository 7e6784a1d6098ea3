import { type Failure, type Instrument, requestSeconds, type Served } from "../engines/engine.ts";
import { roundOrder } from "../stats/interleave.ts";
import { unlessOutOfTime } from "./meter.ts";
import type { Candidate, Mode } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

/** Fixed beforehand: stopping at the first good interval would inflate false wins. */
export const PAIRS: Readonly<Record<Mode, number>> = { quick: 5, thorough: 8 };
/** With nothing to compare, enough for a median and an interval. */
const LONE_RUNS = 3;
/** Near a device's limit, a request this much slower than its probes has spilled. */
const COLLAPSE_RATIO = 2;

/** A candidate and its runs, one from each round. */
export interface Arm {
  candidate: Candidate;
  instrument: Instrument;
  runs: Served[];
}

export type Confirmation = { arms: Arm[] } | { failed: Candidate; failure: Failure };

export function plannedRounds(bench: Workbench, arms: number): number {
  return arms > 1 ? PAIRS[bench.problem.mode] : LONE_RUNS;
}

export function roundSeconds(bench: Workbench, candidates: readonly Candidate[]): number {
  return candidates.reduce(
    (sum, one) => sum + bench.meter.serveSeconds(one, bench.problem.workload),
    0,
  );
}

/** Runs every candidate once a round, each in a fresh process at the real context. */
export async function confirm(
  bench: Workbench,
  candidates: readonly Candidate[],
  rounds: number,
  baseline: Candidate | null,
): Promise<Confirmation> {
  const { meter, logbook, problem } = bench;
  // llama-bench leaves out sampling, and would flatter a build that has no server.
  const withoutServer = candidates.some(({ engine }) => engine.traits.instrument === "llama-bench");
  const arms = candidates.map((candidate): Arm => {
    const { instrument } = candidate.engine.traits;
    return {
      candidate,
      instrument: withoutServer && instrument !== "embedded" ? "llama-bench" : instrument,
      runs: [],
    };
  });
  for (let round = 0; round < rounds; round++) {
    logbook.emit({ type: "pair", done: round, planned: rounds });
    const order = roundOrder(arms, round);
    const serving = { workload: problem.workload, withoutServer, checkMemory: round === 0 };
    const outcomes = await unlessOutOfTime(
      meter.serveRound(
        order.map((arm) => arm.candidate),
        serving,
      ),
    );
    if (!outcomes) break;
    for (const [index, outcome] of outcomes.entries()) {
      const arm = order[index] as Arm;
      if ("failure" in outcome) return { failed: arm.candidate, failure: outcome.failure };
      const failure =
        round === 0 && arm.candidate !== baseline && overflow(bench, arm.candidate, outcome);
      if (failure) return { failed: arm.candidate, failure };
      arm.runs.push(outcome);
    }
    const seconds = arms.map(({ runs }) =>
      runs.map((run) => run.loadSeconds + 1.15 * requestSeconds(run, problem.workload)),
    );
    const perRound =
      problem.workload.depth > 0
        ? roundSeconds(bench, candidates)
        : seconds.flat().reduce((a, b) => a + b) / (round + 1);
    logbook.emit({ type: "time-left", seconds: (rounds - round - 0.5) * perRound });
  }
  logbook.emit({ type: "pair", done: arms[0]?.runs.length ?? 0, planned: rounds });
  return { arms };
}

/** llama-bench never allocates the real context, so this is a finalist's first meeting with it. */
function overflow(bench: Workbench, candidate: Candidate, run: Served): Failure | null {
  const placer = bench.placer(candidate.engine);
  const { workload } = bench.problem;
  placer.learn(candidate.settings, run.report);
  const place = { device: null, buffer: null };
  if (!placer.fits(candidate.settings)) {
    return { kind: "setting", message: "It leaves less free memory than the margin.", ...place };
  }
  const slowdown = requestSeconds(run, workload) / requestSeconds(candidate.pace, workload);
  if (slowdown < COLLAPSE_RATIO || placer.fullness(candidate.settings) < 0.75) return null;
  const message = `At the full context it is ${slowdown.toFixed(1)} times slower, as when memory spills.`;
  return { kind: "out-of-memory", message, ...place };
}
