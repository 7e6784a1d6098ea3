/** Short timings of generation, each in a fresh process. */
import type { Observed } from "../../../system/events.ts";
import type { Engine, Failed, Failure, Launch, Workload } from "../../../engines/engine.ts";
import { loadTimeoutMs, runTimeoutMs, slowestPace } from "../../../measure/pace.ts";
import { type TimedRun, type TimingRequest, withTimer } from "../../../measure/timer.ts";
import type { Model } from "../../../model/model.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { runRounds } from "../../../measure/rounds.ts";
import type { TrialResult } from "../diagnose.ts";

/** Fewer pairs give too wide an interval to prove anything. */
export const PAIRS = { least: 3, most: 5 } as const;

export interface Arm {
  engine: Engine;
  launch: Launch;
}

export interface Method extends Observed {
  model: Model;
  workload: Workload;
  timeoutSeconds?: number | undefined;
}

/** One fresh process's generation speed. */
export type Timer = () => Promise<{ tg: number } | Failed>;

export function timeArm(
  { engine, launch }: Arm,
  { model, workload, timeoutSeconds, signal }: Method,
  how: Pick<TimingRequest, "checkMemory" | "withoutServer"> = {},
): Promise<TimedRun | Failed> {
  const timeoutMs = runTimeoutMs(workload, slowestPace(model), timeoutSeconds);
  const request = { launch, workload, checkMemory: false, ...how, timeoutMs };
  const limits = { loadTimeoutMs: loadTimeoutMs(model, timeoutSeconds), signal };
  return withTimer(engine, model, (timer) => timer.time(request, limits));
}

/**
 * Races two arms in ABBA order. The number of pairs follows from how long the first took, and never
 * from the speeds. A string says why there is no result.
 */
export async function runPairs(
  timers: readonly [base: Timer, other: Timer],
  { label, seconds, onEvent }: Observed & { label: string; seconds: number },
): Promise<TrialResult | string> {
  const times: [number[], number[]] = [[], []];
  const startedMs = performance.now();
  let pairs: number = PAIRS.least;
  let failed: Failure | undefined;
  await runRounds({
    arms: [0, 1] as const,
    rounds: PAIRS.most,
    isActive: () => !failed && times[0].length < pairs,
    measure: async ({ index, order }) => {
      const of = index > 0 ? ` of ${pairs}` : "";
      onEvent?.({ type: "status", message: `Trying ${label}: pair ${index + 1}${of}` });
      for (const side of order) {
        const outcome = await timers[side]();
        if ("failure" in outcome) {
          failed = outcome.failure;
          return;
        }
        times[side].push(1 / outcome.tg);
      }
      if (index > 0) return;
      const affordable = Math.floor((1000 * seconds) / (performance.now() - startedMs));
      pairs = Math.max(PAIRS.least, Math.min(PAIRS.most, affordable));
    },
  });
  return failed ? `It failed: ${failed.message}` : { ...comparePairs(...times), pairs };
}
