import type { Observed } from "../system/events.ts";
import { lockPath, waitForLock } from "../system/store/lock.ts";
import type { Command, Target } from "../system/target/target.ts";

const LOCK = "measuring";
/** Tells whatever the holder starts that the lock is already held on its behalf. */
const HOLDER_VARIABLE = "LLAMATACH_LOCK_HOLDER";

/** Runs `work` while no other llamatach measures. `work` must start programs on the target given. */
export async function whileMeasuring<T>(
  target: Target,
  observed: Observed,
  work: (target: Target) => Promise<T>,
): Promise<T> {
  if (startedByHolder(target)) return work(target);
  const waiting = "Waiting for another llamatach to finish measuring";
  const lock = await waitForLock(target, LOCK, waiting, observed);
  const holder = `${target.remote?.pid ?? process.pid} ${lockPath(LOCK, target)}`;
  const marked = (command: Command): Command => ({
    ...command,
    env: { ...command.env, [HOLDER_VARIABLE]: holder },
  });
  try {
    return await work({
      ...target,
      spawn: (command) => target.spawn(marked(command)),
      run: (commands, limits) => target.run(commands.map(marked), limits),
    });
  } finally {
    await lock.release();
  }
}

function startedByHolder(target: Target): boolean {
  const [, pid, path] = /^(\d+) (.*)$/s.exec(target.env[HOLDER_VARIABLE] ?? "") ?? [];
  if (path !== lockPath(LOCK)) return false;
  try {
    // Signal 0 only asks whether the process lives.
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}
