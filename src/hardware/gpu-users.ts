import type { Target } from "../system/target/target.ts";
import { findAmdSmiUsers } from "./amd-smi.ts";
import type { GpuUser } from "./hardware.ts";
import { findNvidiaUsers } from "./nvidia.ts";
import type { ProbeContext } from "./probe.ts";
import { findRocmSmiUsers } from "./rocm-smi.ts";

/**
 * The programs that hold GPU memory, largest first. Ask before starting an engine, which would be
 * among them. A broken tool gives none; `detectHardware` is what warns of it.
 */
export async function findGpuUsers(target: Target, signal?: AbortSignal): Promise<GpuUser[]> {
  const context: ProbeContext = { target, signal, warnings: [] };
  const rows = await Promise.all([findNvidiaUsers(context), findAmdUsers(context)]);
  const byPid = new Map<number, GpuUser>();
  // A program has a row for each GPU that it uses.
  for (const { name, pid, memoryBytes } of rows.flat()) {
    if (memoryBytes === 0) continue;
    const earlier = byPid.get(pid)?.memoryBytes ?? null;
    const total = memoryBytes === null ? earlier : memoryBytes + (earlier ?? 0);
    byPid.set(pid, { name: programName(name), pid, memoryBytes: total });
  }
  return [...byPid.values()].sort(
    (one, other) => (other.memoryBytes ?? 0) - (one.memoryBytes ?? 0),
  );
}

async function findAmdUsers(context: ProbeContext): Promise<GpuUser[]> {
  return (await findAmdSmiUsers(context)) ?? (await findRocmSmiUsers(context)) ?? [];
}

/** The folder and the arguments may be private. A process out of sight is named `[Not Found]`. */
function programName(command: string): string {
  if (/^\[.*\]$/.test(command)) return "unknown";
  return (
    command
      .replace(/ --?\w.*/, "")
      .split(/[/\\]/)
      .at(-1) || "unknown"
  );
}
