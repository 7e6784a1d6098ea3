/** Short timings of generation, each in a fresh process. */
import type { Observed } from "../../../system/events.ts";
import type {
  Engine,
  Failure,
  Launch,
  ServeOutcome,
  ServeRequest,
  Workload,
} from "../../../engines/engine.ts";
import type { Model } from "../../../model/model.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { runRounds } from "../../../measure/rounds.ts";
import { loadTimeoutMs, slowestPace, timeoutMs, workloadSeconds } from "../../tune/search/cost.ts";
import type { TrialResult } from "./diagnose.ts";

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
export type Timer = () => Promise<{ tg: number } | { failure: Failure }>;

export function limitsOf({ model, workload, timeoutSeconds }: Method): {
  runMs: number;
  loadMs: number;
} {
  const givenMs = timeoutSeconds && timeoutSeconds * 1000;
  return {
    runMs: givenMs ?? timeoutMs(2 * workloadSeconds(workload, slowestPace(model)), true),
    loadMs: givenMs ?? loadTimeoutMs(model, null),
  };
}

export async function timeArm(
  { engine, launch }: Arm,
  method: Method,
  how: Partial<Pick<ServeRequest, "checkMemory" | "withoutServer">> = {},
): Promise<ServeOutcome> {
  const { model, workload, signal } = method;
  const { runMs, loadMs } = limitsOf(method);
  const request = {
    launch,
    workload,
    withoutServer: false,
    checkMemory: false,
    ...how,
    timeoutMs: runMs,
  };
  const session = engine.open(model);
  return session.serve(request, { loadTimeoutMs: loadMs, signal }).finally(() => session.release());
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
