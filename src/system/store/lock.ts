import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Observed } from "../events.ts";
import type { Held, Target } from "../target/target.ts";
import { storeError } from "./whole-file.ts";
import { storePaths } from "./paths.ts";

const RETRY_MS = 200;

export function lockPath(name: string, target?: Target): string {
  return join(storePaths(target).locks, name);
}

/** Takes a named lock. If another process holds it, says `waitingMessage` once and waits. */
export async function waitForLock(
  target: Target,
  name: string,
  waitingMessage: string,
  { signal, onEvent }: Observed,
): Promise<Held> {
  const path = lockPath(name, target);
  for (let attempt = 0; ; attempt++) {
    signal?.throwIfAborted();
    const held = await target.tryLock(path).catch((error: unknown) => {
      throw storeError(path, error);
    });
    if (held) return held;
    if (attempt === 0) onEvent?.({ type: "status", message: waitingMessage });
    await sleep(RETRY_MS, undefined, { signal });
  }
}
