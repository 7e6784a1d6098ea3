import type { CoreKind } from "./hardware.ts";

export const CPU_FOLDER = "/sys/devices/system/cpu";

export interface LogicalCpu {
  id: number;
  /** The same for the threads of one physical core. */
  core: string;
  /** The name of its tier on a hybrid Intel chip. */
  kind: string | null;
  /** The scheduler's rating of an Arm core, up to 1024. */
  capacity: number | null;
}

export const INTEL_KINDS: readonly { name: string; path: string }[] = [
  { name: "performance", path: "/sys/devices/cpu_core/cpus" },
  { name: "efficiency", path: "/sys/devices/cpu_atom/cpus" },
  { name: "low-power", path: "/sys/devices/cpu_lowpower/cpus" },
];

/** Cores of one design differ by a few percent in their top clock, and are still one tier. */
const SAME_TIER = 0.9;

export function countCores(cpus: readonly LogicalCpu[]): number {
  return new Set(cpus.map(({ core }) => core)).size;
}

/** Fastest first. */
export function coreKindsOf(cpus: readonly LogicalCpu[]): CoreKind[] {
  const hybrid = cpus.every(({ kind }) => kind !== null);
  const tiers = hybrid ? intelTiers(cpus) : capacityTiers(cpus);
  return tiers.map((tier, index) => ({
    name: (hybrid && tiers.length > 1 ? tier[0]?.kind : null) ?? tierName(index, tiers.length),
    cores: countCores(tier),
    threads: tier.length,
    ...(tiers.length > 1 && { mask: maskOf(tier) }),
  }));
}

function maskOf(cpus: readonly LogicalCpu[]): string {
  return `0x${cpus.reduce((mask, { id }) => mask | (1n << BigInt(id)), 0n).toString(16)}`;
}

/** For a tier that the system ranks and does not name. */
export function tierName(index: number, tierCount: number): string {
  if (tierCount === 1) return "uniform";
  if (index === tierCount - 1) return "efficiency";
  return index === 0 && tierCount > 2 ? "prime" : "performance";
}

function intelTiers(cpus: readonly LogicalCpu[]): LogicalCpu[][] {
  const tiers = INTEL_KINDS.map(({ name }) => cpus.filter(({ kind }) => kind === name));
  return tiers.filter((tier) => tier.length > 0);
}

function capacityTiers(cpus: readonly LogicalCpu[]): LogicalCpu[][] {
  if (cpus.length === 0) return [];
  const floor = SAME_TIER * Math.max(...cpus.map(({ capacity }) => capacity ?? 0));
  const slower = cpus.filter(({ capacity }) => capacity !== null && capacity < floor);
  return [cpus.filter((cpu) => !slower.includes(cpu)), ...capacityTiers(slower)];
}
