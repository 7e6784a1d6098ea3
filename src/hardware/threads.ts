import type { CoreKind, Cpu } from "./hardware.ts";

const SLOW_KINDS: readonly string[] = ["efficiency", "low-power"];

/** One thread for each physical performance core that may be used. */
export function automaticThreads(cpu: Cpu): number {
  const fastCores = countCores(cpu.coreKinds.filter(({ name }) => !SLOW_KINDS.includes(name)));
  return Math.min(fastCores || cpu.physicalCores || cpu.usableThreads, cpu.usableThreads);
}

/** Thread counts worth trying, most promising first. */
export function threadCandidates(cpu: Cpu): number[] {
  const first = automaticThreads(cpu);
  const tiers = cpu.coreKinds.map((_, index) => countCores(cpu.coreKinds.slice(0, index + 1)));
  const counts = [
    first,
    ...tiers,
    cpu.physicalCores ?? first,
    cpu.usableThreads,
    // Generation is bound by memory, which fewer threads often saturate with less waiting.
    Math.floor(first * 0.75),
    Math.floor(first / 2),
    first - 1,
  ];
  return [...new Set(counts.filter((n) => n >= 1).map((n) => Math.min(n, cpu.usableThreads)))];
}

function countCores(kinds: readonly CoreKind[]): number {
  return kinds.reduce((sum, { cores }) => sum + cores, 0);
}
