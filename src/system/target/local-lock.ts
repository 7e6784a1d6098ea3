/** Locks on this machine. A holder keeps its lock fresh, and one that is suspended is known to live. */

import * as fs from "node:fs/promises";
import { uptime } from "node:os";
import { dirname } from "node:path";
import { systemCode } from "../errors.ts";
import type { Held } from "./target.ts";
import { forgetPath, watchPath } from "./watchdog.ts";
import { statFields } from "./proc.ts";

/** A holder touches its lock every second, unless it is dead or suspended. */
const STALE_LOCK_MS = 5000;

export async function tryLock(path: string): Promise<Held | null> {
  const { lock } = await import("proper-lockfile");
  const holder = `${path}.holder`;
  await fs.mkdir(dirname(path), { recursive: true, mode: 0o700 });
  if (await namesLiveProcess(holder)) return null;
  const options = { realpath: false, stale: STALE_LOCK_MS, update: 1000, onCompromised: () => {} };
  const unlock = await lock(path, options).catch((error: unknown) =>
    systemCode(error) === "ELOCKED" ? null : Promise.reject(error),
  );
  if (!unlock) return null;
  // Windows has no watchdog to remove the file, and soon gives a dead process's id to another.
  if (process.platform !== "win32") {
    watchPath(holder);
    await fs.writeFile(holder, await identityOf(process.pid)).catch(() => {});
  }
  return {
    async release() {
      await fs.rm(holder, { force: true }).catch(() => {});
      forgetPath(holder);
      await unlock().catch(() => {});
    },
  };
}

async function namesLiveProcess(file: string): Promise<boolean> {
  try {
    const [text, { mtimeMs }] = await Promise.all([fs.readFile(file, "utf8"), fs.stat(file)]);
    const pid = Number.parseInt(text, 10);
    const sinceBoot = mtimeMs > Date.now() - 1000 * uptime();
    // Signal 0 only asks whether the process lives.
    return sinceBoot && process.kill(pid, 0) && text === (await identityOf(pid));
  } catch {
    return false;
  }
}

/** On Linux with its start time, since another container may hand out the same id. */
async function identityOf(pid: number): Promise<string> {
  const stat = await fs.readFile(`/proc/${pid}/stat`, "utf8").catch(() => "");
  // The state, and the start time 19 fields later
  const fields = statFields(stat);
  return fields[0] === "Z" ? "" : `${pid} ${fields[19] ?? ""}`;
}
