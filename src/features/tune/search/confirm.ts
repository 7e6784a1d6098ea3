import type { Failure, Instrument, Served, Workload } from "../../../engines/engine.ts";
import { roundOrder } from "../../../measure/stats/interleave.ts";
import { unlessOutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import { TIGHT_SHARE } from "./placer.ts";
import type { Candidate, Mode } from "./problem.ts";
import { proofWorkloads } from "./proof-length.ts";
import type { Workbench } from "./workbench.ts";

/** Fixed beforehand: stopping at the first good interval would inflate false wins. */
export const PAIRS: Readonly<Record<Mode, number>> = { quick: 5, thorough: 8 };
/** With nothing to compare, enough for a median and an interval. */
const LONE_RUNS = 3;
/** Near a device's limit, generation this much slower than its probes has spilled. */
const COLLAPSE_RATIO = 2;

/** A candidate and its runs, one from each round. */
export interface Arm {
  candidate: Candidate;
  instrument: Instrument;
  /** What each run timed: the user's workload, or the start of each of its phases. */
  workload: Workload;
  runs: Served[];
}

export interface Setback {
  failed: Candidate;
  failure: Failure;
}

export function plannedRounds(bench: Workbench, arms: number): number {
  return arms > 1 ? PAIRS[bench.problem.mode] : LONE_RUNS;
}

export function roundsSeconds(
  bench: Workbench,
  candidates: readonly Candidate[],
  baseline: Candidate | null,
  rounds: number,
): number {
  const workloadOf = proofWorkloads(bench.problem, candidates, baseline);
  const round = candidates.map((candidate) => ({ candidate, workload: workloadOf(candidate) }));
  return bench.meter.serveSeconds(Array.from({ length: rounds }, () => round).flat());
}

/** Runs every candidate once a round, each in a fresh process at the real context. */
export async function confirm(
  bench: Workbench,
  candidates: readonly Candidate[],
  baseline: Candidate | null,
  plan: { rounds: number; laterSeconds: number },
): Promise<Arm[] | Setback> {
  const { meter, logbook, problem } = bench;
  const workloadOf = proofWorkloads(problem, candidates, baseline);
  // llama-bench leaves out sampling, and would flatter a build that has no server.
  const withoutServer = candidates.some(({ engine }) => engine.traits.instrument === "llama-bench");
  const arms = candidates.map((candidate): Arm => {
    const own = candidate.engine.traits.instrument;
    const instrument = withoutServer && own !== "embedded" ? "llama-bench" : own;
    return { candidate, instrument, workload: workloadOf(candidate), runs: [] };
  });
  const stumbled = new Set<Arm>();
  let correction = 1;
  for (let round = 0; round < plan.rounds; ) {
    logbook.emit({ type: "pair", done: round, planned: plan.rounds });
    const rest = roundsSeconds(bench, candidates, baseline, plan.rounds - round);
    bench.announce(correction * rest + plan.laterSeconds);
    const expected = roundsSeconds(bench, candidates, baseline, 1);
    const order = roundOrder(arms, round);
    const before = meter.engineSeconds;
    const servings = order.map(({ candidate, workload }) => ({
      candidate,
      workload,
      withoutServer,
      checkMemory: round === 0,
    }));
    const outcomes = await unlessOutOfTime(meter.serveRound(servings));
    if (!outcomes) break;
    const last = outcomes.at(-1);
    if (last && "failure" in last) {
      const arm = order[outcomes.length - 1] as Arm;
      const { failure } = last;
      if (!isPassing(failure) || stumbled.has(arm)) return { failed: arm.candidate, failure };
      stumbled.add(arm);
      logbook.stumble("confirm", arm.candidate, failure);
      continue;
    }
    for (const [index, { candidate, runs }] of order.entries()) {
      const run = outcomes[index] as Served;
      const failure = round === 0 && candidate !== baseline && overflow(bench, candidate, run);
      if (failure) return { failed: candidate, failure };
      runs.push(run);
    }
    // A round from the journal takes no time.
    correction = (meter.engineSeconds - before) / expected || correction;
    round++;
  }
  logbook.emit({ type: "pair", done: arms[0]?.runs.length ?? 0, planned: plan.rounds });
  for (const { runs } of arms) {
    logbook.watchDrift(runs.map((run) => 1 / objective(run, problem)));
  }
  return arms;
}

/** Whether the same run may well succeed the next time. */
export function isPassing({ kind }: Failure): boolean {
  return kind === "crash" || kind === "timeout";
}

function overflow(bench: Workbench, candidate: Candidate, run: Served): Failure | null {
  const { engine, settings, pace, paceDepth = 0 } = candidate;
  const placer = bench.placer(engine);
  const place = { device: null, buffer: null };
  placer.learn(settings, run.report);
  if (!placer.fits(settings)) {
    return { kind: "setting", message: "It leaves less free memory than the margin.", ...place };
  }
  const slowdown = paceDepth === bench.problem.workload.depth ? pace.tg / run.tg : 1;
  if (slowdown < COLLAPSE_RATIO || placer.fullness(settings) < TIGHT_SHARE) return null;
  const message = `At the full context it is ${slowdown.toFixed(1)} times slower, as when memory spills.`;
  return { kind: "out-of-memory", message, ...place };
}
