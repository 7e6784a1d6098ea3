/** Short timings, each in a fresh process. */
import type { Observed } from "../../../system/events.ts";
import type { Engine, Failed, Failure, Launch, Workload } from "../../../engines/engine.ts";
import { loadTimeoutMs, runTimeoutMs, slowestPace } from "../../../measure/pace.ts";
import {
  samplesOfRuns,
  type TimedRun,
  type TimingRequest,
  withTimer,
} from "../../../measure/timer.ts";
import type { Model } from "../../../model/model.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { runRounds } from "../../../measure/rounds.ts";
import type { TrialResult } from "../diagnose.ts";
import { median } from "simple-statistics";
import { requestTime } from "../../../measure/objective.ts";
import type { Prompt } from "../../../measure/text/prompt.ts";
import { atEqualCounts, type Measured } from "../../../measure/text/timed-requests.ts";
import { withoutPause } from "../../../system/pauses.ts";

/** Fewer pairs give too wide an interval to prove anything. */
export const PAIRS = { least: 3, most: 5 } as const;

export interface Arm {
  engine: Engine;
  launch: Launch;
}

export interface Method extends Observed {
  model: Model;
  workload: Workload;
  prompts?: readonly Prompt[] | undefined;
  timeoutSeconds?: number | undefined;
}

/** One fresh process's speeds. One that times only generation leaves out the rest. */
export type Timer = () => Promise<(Partial<Measured> & { tg: number }) | Failed>;

export function timeArm(
  { engine, launch }: Arm,
  { model, workload, prompts, timeoutSeconds, signal }: Method,
  how: Pick<TimingRequest, "checkMemory" | "withoutServer"> = {},
): Promise<TimedRun | Failed> {
  const timeoutMs = runTimeoutMs(workload, slowestPace(model), timeoutSeconds);
  const request = { launch, workload, prompts, checkMemory: false, ...how, timeoutMs };
  const limits = { loadTimeoutMs: loadTimeoutMs(model, timeoutSeconds), signal };
  return withoutPause(() => withTimer(engine, model, (timer) => timer.time(request, limits)));
}

/**
 * Races two arms in ABBA order. The number of pairs follows from how long the first took, and never
 * from the speeds. With `whole` it compares the time of that workload's requests, and otherwise
 * generation. A string says why there is no result.
 */
export async function runPairs(
  timers: readonly [base: Timer, other: Timer],
  {
    label,
    seconds,
    whole,
    onEvent,
  }: Observed & { label: string; seconds: number; whole?: Workload | undefined },
): Promise<TrialResult | string> {
  const runs: [Measured[], Measured[]] = [[], []];
  const startedMs = performance.now();
  let pairs: number = PAIRS.least;
  let failed: Failure | undefined;
  await runRounds({
    arms: [0, 1] as const,
    rounds: PAIRS.most,
    isActive: () => !failed && runs[0].length < pairs,
    checkpoint: () => {
      const done = runs[0].length;
      return () => {
        failed = undefined;
        for (const side of runs) side.length = done;
      };
    },
    measure: async ({ index, order }) => {
      const of = index > 0 ? ` of ${pairs}` : "";
      onEvent?.({ type: "status", message: `Trying ${label}: pair ${index + 1}${of}` });
      for (const side of order) {
        const outcome = await timers[side]();
        if ("failure" in outcome) {
          failed = outcome.failure;
          return;
        }
        runs[side].push({ pp: Number.NaN, ...outcome });
      }
      if (index > 0) return;
      const affordable = Math.floor((1000 * seconds) / (performance.now() - startedMs));
      pairs = Math.max(PAIRS.least, Math.min(PAIRS.most, affordable));
    },
  });
  if (failed) return `It failed: ${failed.message}`;
  const equal = atEqualCounts(runs.flat());
  const [base, other] = [equal.slice(0, pairs), equal.slice(pairs)];
  const cost = (run: Measured): number => (whole ? requestTime(whole).cost(run) : 1 / run.tg);
  const ratio = (phase: "pp" | "tg"): number =>
    median(samplesOfRuns(other)[phase]) / median(samplesOfRuns(base)[phase]);
  const phases = whole && { phases: { pp: ratio("pp"), tg: ratio("tg") } };
  return { ...comparePairs(base.map(cost), other.map(cost)), pairs, ...phases };
}
