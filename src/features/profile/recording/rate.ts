/** How often to sample. Rates are odd numbers, so as not to beat with a program's own timers. */
import type { CallGraph } from "./recording.ts";

/**
 * Each costs a few percent of the speed in a virtual machine, where a timer's interrupt is dear. A
 * `dwarf` sample also writes 64 KiB of stack; any other, about a hundred bytes.
 */
const USUAL_HZ: Readonly<Record<CallGraph, number>> = { dwarf: 79, fp: 199, none: 199 };
const LEAST_HZ = 11;
/** These put each share within about a point, in 650 MB. */
const ENOUGH_SAMPLES = 10_000;

export function defaultFrequency(callGraph: CallGraph, cpuSeconds = 0): number {
  const enough = callGraph === "dwarf" ? ENOUGH_SAMPLES / cpuSeconds : Infinity;
  return Math.max(LEAST_HZ, Math.floor(Math.min(USUAL_HZ[callGraph], enough)) | 1);
}
