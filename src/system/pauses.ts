/** Notices that this process did not run for a while, as after Ctrl-Z or with a laptop's lid shut. */

import { WorkError } from "./errors.ts";

const BEAT_MS = 100;
const PAUSE_MS = 500;
const MOST_TRIES = 10;

export interface PauseWatch {
  /** Whether there has been a pause since the watch began. */
  paused(): boolean;
  stop(): void;
}

export function watchPauses(): PauseWatch {
  // The steady clock stops while Linux sleeps. Time spent on our own work is no pause.
  const idleMs = (): number => {
    const { user, system } = process.cpuUsage();
    return Date.now() - (user + system) / 1000;
  };
  let [lastMs, seen] = [idleMs(), false];
  const paused = (): boolean => {
    const nowMs = idleMs();
    seen ||= nowMs - lastMs > BEAT_MS + PAUSE_MS;
    lastMs = nowMs;
    return seen;
  };
  const timer = setInterval(paused, BEAT_MS).unref();
  // This tells of a Ctrl-Z too short to leave a gap.
  const resumed = (): void => void (seen = true);
  process.on("SIGCONT", resumed);
  const stop = (): void => {
    clearInterval(timer);
    process.off("SIGCONT", resumed);
  };
  return { paused, stop };
}

export interface PauseOptions {
  /** Called before the work is done again. */
  onPause?: (() => void) | undefined;
  watch?: (() => PauseWatch) | undefined;
}

/** Does `work` again if a pause fell within it, even if it failed: a pause outlasts time limits. */
export async function withoutPause<T>(
  work: (watch: PauseWatch) => Promise<T>,
  { onPause, watch = watchPauses }: PauseOptions = {},
): Promise<T> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const watching = watch();
    try {
      const result = await work(watching);
      if (!watching.paused()) return result;
    } catch (error) {
      if (!watching.paused()) throw error;
    } finally {
      watching.stop();
    }
    onPause?.();
  }
  throw new WorkError(
    "keeps-pausing",
    `llamatach was suspended or starved of time in each of ${MOST_TRIES} tries of one measurement.`,
    "Stop other work, and keep the machine awake.",
  );
}
