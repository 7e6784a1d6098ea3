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
import { roundOrder } from "../../../measure/stats/interleave.ts";
import { loadTimeoutMs, slowestPace, timeoutMs, workloadSeconds } from "../../tune/search/cost.ts";
import type { Tried } from "./diagnose.ts";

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
): Promise<Tried | string> {
  const times: [number[], number[]] = [[], []];
  const startedMs = performance.now();
  let pairs: number = PAIRS.least;
  for (let round = 0; round < pairs; round++) {
    const of = round > 0 ? ` of ${pairs}` : "";
    onEvent?.({ type: "status", message: `Trying ${label}: pair ${round + 1}${of}` });
    for (const side of roundOrder([0, 1] as const, round)) {
      const outcome = await timers[side]();
      if ("failure" in outcome) return `It failed: ${outcome.failure.message}`;
      times[side].push(1 / outcome.tg);
    }
    if (round > 0) continue;
    const affordable = Math.floor((1000 * seconds) / (performance.now() - startedMs));
    pairs = Math.max(PAIRS.least, Math.min(PAIRS.most, affordable));
  }
  return { ...comparePairs(...times), pairs };
}
