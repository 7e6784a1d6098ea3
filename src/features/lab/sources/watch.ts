/** Polls, since that works however an editor saves. */
import { setTimeout as sleep } from "node:timers/promises";
import { localTarget } from "../../../system/target/local.ts";
import { sourcePaths } from "./folder.ts";

const POLL_MS = 150;

/**
 * Calls `work` now and after each save, until `signal` aborts. A save during the work aborts the
 * signal that it was given, and starts it afresh.
 */
export async function onEachSave(
  folder: string,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<never> {
  const look = async (): Promise<string> => {
    const paths = await sourcePaths(localTarget, folder);
    return JSON.stringify([paths, await localTarget.stat(paths).catch(() => null)]);
  };
  const pause = (): Promise<void> => sleep(POLL_MS, undefined, { signal });
  for (let seen = await look(); ; ) {
    const stale = new AbortController();
    let failure: { error: unknown } | undefined;
    const working = work(stale.signal).catch((error: unknown) => {
      if (!stale.signal.aborted) failure = { error };
    });
    try {
      do await pause();
      while (!failure && (await look()) === seen);
    } finally {
      stale.abort();
      await working;
    }
    if (failure) throw failure.error;
    // An editor may empty the file or move it away before it writes the new one.
    for (let before = ""; before !== seen; seen = await look()) {
      before = seen;
      await pause();
    }
  }
}
