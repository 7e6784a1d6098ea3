import { setTimeout as sleep } from "node:timers/promises";
import type { Warning } from "../system/events.ts";
import type { Target } from "../system/target/target.ts";
import type { Cpu, Hardware } from "./hardware.ts";

/** Other work disturbs a measurement from half a CPU on, or a tenth of a large machine. */
export function busyLimit({ logicalCpus }: Cpu): number {
  return Math.max(0.5, 0.1 * logicalCpus);
}

/**
 * How many CPUs' worth of work the machine did over a window in which the caller runs nothing.
 * `null` where the system's counters stand still, as in some sandboxes.
 */
export async function busyCpus(target: Target, windowMs: number): Promise<number | null> {
  const before = await target.system();
  await sleep(windowMs);
  const after = await target.system();
  const busyMs = after.cpuBusyMs - before.cpuBusyMs;
  const idleMs = after.cpuIdleMs - before.cpuIdleMs;
  if (busyMs < 0 || idleMs < 0 || busyMs + idleMs === 0) return null;
  // A share of the counters needs no clock, so a slow round trip cannot skew it.
  return (after.logicalCpus * busyMs) / (busyMs + idleMs);
}

/** Call it while nothing of ours runs. */
export async function busyWarnings(target: Target, { cpu }: Hardware): Promise<Warning[]> {
  const limit = busyLimit(cpu);
  if (((await busyCpus(target, 50)) ?? 0) < limit) return [];
  // A short spike is no reason to doubt the result, so look again for longer.
  const busy = (await busyCpus(target, 400)) ?? 0;
  if (busy < limit) return [];
  const message = `Other programs keep ${busy.toFixed(1)} of ${cpu.logicalCpus} CPUs busy, which lowers and scatters the speeds. Stop them and measure again.`;
  return [{ id: "busy-machine", message }];
}

/** Looks again once the work is done, unless the machine was found busy before it. */
export async function addBusyWarning(
  warnings: Warning[],
  target: Target,
  hardware: Hardware,
): Promise<void> {
  if (!wasBusy(warnings)) warnings.push(...(await busyWarnings(target, hardware)));
}

export function wasBusy(warnings: readonly Warning[]): boolean {
  return warnings.some(({ id }) => id === "busy-machine");
}
