/*
 * Node keeps no account of a child's resources, and polling misses a last, short peak. The kernel's
 * own figure goes to whoever waits for the process, so a `time` program is put in between.
 */
import { join } from "node:path";
import { KIB } from "../units.ts";
import type { Target } from "./target.ts";

interface TimeReport {
  peakBytes: number | null;
  /** The signal that ended the program, by its number. */
  signal: number | null;
}

export interface MemoryMeter {
  /** The words to put before a command. */
  prefix: readonly string[];
  /** Of the last command that ran behind them. */
  read(): Promise<TimeReport>;
}

const PROBE_MS = 10_000;

/** GNU time or, on macOS, the system's. `null` if there is neither. `folder` takes their reports. */
export async function findMemoryMeter(
  target: Target,
  folder: string,
  signal: AbortSignal | undefined,
): Promise<MemoryMeter | null> {
  if (target.platform === "win32") return null;
  const path = join(folder, "time");
  const read = async (): Promise<TimeReport> =>
    parseTime((await target.readTexts([path]))[0] ?? "");
  const found = [...(await target.which("time")), ...(await target.which("gtime"))];
  // Only GNU's takes long flags, and BusyBox's has been known to misreport the size.
  const prefixes = found.map((time) => [time, "--format=peak %M KiB", `--output=${path}`, "--"]);
  if (target.platform === "darwin") prefixes.push(["/usr/bin/time", "-l", "-o", path]);
  for (const prefix of prefixes) {
    const probe = { argv: [...prefix, "/bin/sh", "-c", ":"] };
    const [outcome] = await target.run([probe], { timeoutMs: PROBE_MS, signal });
    if (outcome?.code === 0 && (await read()).peakBytes) return { prefix, read };
  }
  return null;
}

export function parseTime(text: string): TimeReport {
  const gnuKib = Number(/^peak (\d+) KiB$/m.exec(text)?.[1]);
  //     688128  maximum resident set size
  const macBytes = Number(/^\s*(\d+)\s+maximum resident set size$/m.exec(text)?.[1]);
  const signal = Number(/^Command terminated by signal (\d+)$/m.exec(text)?.[1]);
  return { peakBytes: gnuKib * KIB || macBytes || null, signal: signal || null };
}
