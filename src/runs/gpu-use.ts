import type { Settings } from "../engines/settings.ts";

export interface GpuUse {
  gpusUsed: string[];
  caveats: ("gpu-assisted" | "gpu-unconfirmed")[];
}

/** Which of `devices` held layers. `listed` is whether the engine named them, or only the machine. */
export function gpuUse(
  devices: readonly string[],
  { cpuOnly, ngl, split }: Partial<Settings>,
  listed: boolean,
): GpuUse {
  if (cpuOnly || devices.length === 0) return { gpusUsed: [], caveats: [] };
  if (ngl === 0) return { gpusUsed: [], caveats: ["gpu-assisted"] };
  const gpusUsed = devices.filter((_, index) => !split || (split[index] ?? 0) > 0);
  return { gpusUsed, caveats: listed ? [] : ["gpu-unconfirmed"] };
}

/** Such as `2 x RTX 3090 + RTX 4090`. */
export function gpusLabel(names: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].map(([name, count]) => (count > 1 ? `${count} x ${name}` : name)).join(" + ");
}
