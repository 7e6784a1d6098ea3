import { setTimeout as sleep } from "node:timers/promises";
import type { Observed } from "../../system/events.ts";
import { Unreachable } from "./request.ts";

const ATTEMPTS = 4;
/** A server that has sent data is known to exist, and is worth a longer wait. */
const ATTEMPTS_ONCE_REACHED = 8;
const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 60_000;

/** Repeats `attempt` while the hub is unreachable. New heights of `progress` restart the count. */
export async function withRetries<T>(
  attempt: () => Promise<T>,
  { signal, onEvent }: Observed,
  progress: () => number = () => 0,
): Promise<T> {
  let furthest = progress();
  let allowed = ATTEMPTS;
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      if (progress() > furthest) {
        furthest = progress();
        failures = 1;
        allowed = ATTEMPTS_ONCE_REACHED;
      }
      if (failures >= allowed) throw error;
      onEvent?.({ type: "status", message: `${error.message} Trying again.` });
      const pauseMs = Math.max(error.retryAfterMs, FIRST_PAUSE_MS * 2 ** (failures - 1));
      await sleep(Math.min(pauseMs, MAX_PAUSE_MS), undefined, { signal });
    }
  }
}
