/** The confirming runs: every finalist once a round, each in a fresh process at the real context. */
import { atEqualCounts } from "../../../../measure/text/timed-requests.ts";
import { type Failure, failure } from "../../../../engines/engine.ts";
import { runRounds } from "../../../../measure/rounds.ts";
import type { TimedRun } from "../../../../measure/timer.ts";
import { timingInstrument } from "../../../../measure/instrument.ts";
import type { SearchContext } from "../context.ts";
import { TIGHT_SHARE } from "../placement/placer.ts";
import type { Candidate, Mode } from "../problem.ts";
import { unlessOutOfTime } from "../runner.ts";
import { confirmingWorkloads } from "./run-length.ts";
import type { Finalist, FinalistArm } from "./verdict.ts";
import { CLIENT, needsClientClock } from "../../../../engines/client-clock.ts";

/** Fixed beforehand: stopping at the first good interval would inflate false wins. */
export const PAIRS: Readonly<Record<Mode, number>> = { quick: 5, thorough: 8 };
/** With fewer pairs hardly any gain can be proven. */
export const LEAST_PAIRS = 3;
/** With nothing to compare, enough for a median and an interval. */
export const LONE_RUNS = 3;
/** Near a device's limit, generation this much slower than its probes has spilled. */
const COLLAPSE_RATIO = 2;

export interface FailedFinalist {
  failed: Candidate;
  failure: Failure;
  /** The same with what it lacked. */
  grown?: Candidate | null;
}

/** Whether the same run may well succeed the next time. */
export function isTransient({ kind }: Failure): boolean {
  return kind === "crash" || kind === "timeout";
}

/**
 * A drafter's gain varies from prompt to prompt far more than a process's speed does, so proving it
 * takes more prompts. The mixed workload has five in each round already.
 */
export function pairsFor({ problem: { mode, workload } }: SearchContext, drafts: boolean): number {
  return PAIRS[drafts && workload.text && workload.text.name !== "mixed" ? "thorough" : mode];
}

export function plannedPairs(context: SearchContext, candidates: readonly Candidate[]): number {
  const drafters = candidates.map(({ settings }) => JSON.stringify(settings.drafting ?? []));
  return pairsFor(context, new Set(drafters).size > 1);
}

export function baselineOf(finalists: readonly Finalist[]): Candidate | null {
  return finalists.find(({ role }) => role === "baseline")?.candidate ?? null;
}

export function roundsSeconds(
  context: SearchContext,
  candidates: readonly Candidate[],
  baseline: Candidate | null,
  rounds: number,
): number {
  const workloadOf = confirmingWorkloads(context, candidates, baseline);
  const round = candidates.map((candidate) => ({ candidate, workload: workloadOf(candidate) }));
  return context.runner.costs.runSeconds(Array.from({ length: rounds }, () => round).flat());
}

/** Gives an arm for each finalist, in their order, with as many runs as the budget allowed. */
export async function timeFinalists(
  context: SearchContext,
  finalists: readonly Finalist[],
  { rounds, laterSeconds }: { rounds: number; laterSeconds: number },
): Promise<FinalistArm[] | FailedFinalist> {
  const { runner, log } = context;
  const baseline = baselineOf(finalists);
  // The riskiest runs first, so that a failure wastes least.
  const candidates = finalists.map(({ candidate }) => candidate).toReversed();
  const workloadOf = confirmingWorkloads(context, candidates, baseline);
  // llama-bench leaves out sampling, and would flatter a build that has no server.
  const withoutServer = candidates.some(({ engine }) => !engine.serving);
  const byClient = needsClientClock(context.problem.engines) && { byClient: true };
  const arms = finalists.map(({ role, candidate }): FinalistArm => {
    const instrument = byClient
      ? CLIENT
      : timingInstrument(candidate.engine, candidate.settings, withoutServer);
    return { role, candidate, instrument, workload: workloadOf(candidate), runs: [] };
  });
  const retried = new Set<FinalistArm>();
  let failed: FailedFinalist | undefined;
  let correction = 1;

  const done = await runRounds({
    arms: arms.toReversed(),
    rounds,
    async measure({ index, order }) {
      log.emit({ type: "pair", done: index, planned: rounds });
      context.announce(
        correction * roundsSeconds(context, candidates, baseline, rounds - index) + laterSeconds,
      );
      const expected = roundsSeconds(context, candidates, baseline, 1);
      const before = runner.engineSeconds;
      const how = { round: index, withoutServer, checkMemory: index === 0, ...byClient };
      const planned = order.map(({ candidate, workload }) => ({ candidate, workload, ...how }));
      const outcomes = await unlessOutOfTime(runner.timeRound(planned));
      if (!outcomes) return "stop";

      const [last, lastArm] = [outcomes.at(-1), order[outcomes.length - 1] as FinalistArm];
      if (last && "failure" in last) {
        if (isTransient(last.failure) && !retried.has(lastArm)) {
          retried.add(lastArm);
          log.noteRetry("confirm", lastArm.candidate, last.failure);
          return "repeat";
        }
        failed = { failed: lastArm.candidate, ...last };
        return "stop";
      }
      const timed = atEqualCounts(outcomes as TimedRun[]);
      for (const [at, { role, candidate, runs }] of order.entries()) {
        const run = timed[at] as TimedRun;
        const overflowed = index === 0 && role !== "baseline" && overflow(context, candidate, run);
        if (overflowed) {
          failed = { failed: candidate, failure: overflowed };
          return "stop";
        }
        runs.push(run);
      }
      // A round from the journal takes no time.
      correction = (runner.engineSeconds - before) / expected || correction;
      return undefined;
    },
  });
  if (failed) return failed;
  log.emit({ type: "pair", done, planned: rounds });
  // Rounds of text differ by their prompts.
  for (const { runs } of context.problem.texts ? [] : arms.toReversed())
    log.watchDrift(runs.map((run) => 1 / context.cost(run)));
  return arms;
}

function overflow(context: SearchContext, candidate: Candidate, run: TimedRun): Failure | null {
  const { settings, pace, paceDepth = 0 } = candidate;
  const placer = context.placer(candidate);
  placer.learn(settings, run.report);
  if (!placer.fits(settings))
    return failure("setting", "It leaves less free memory than the margin.").failure;
  const slowdown = paceDepth === context.problem.workload.depth ? pace.tg / run.tg : 1;
  if (slowdown < COLLAPSE_RATIO || placer.fullness(settings) < TIGHT_SHARE) return null;
  const message = `At the full context it is ${slowdown.toFixed(1)} times slower, as when memory spills.`;
  return failure("out-of-memory", message).failure;
}
