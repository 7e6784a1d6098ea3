import { amountOf, numberOf, parseFields } from "./fields.ts";
import type { CoreKind, Cpu, Host } from "./hardware.ts";
import { askTool, type ProbeContext, type Tool } from "./probe.ts";
import { simdFromSysctl } from "./simd.ts";
import { tierName } from "./topology.ts";

export const SYSCTL: Tool = { name: "sysctl", usualPath: "/usr/sbin/sysctl" };
export const VM_STAT: Tool = { name: "vm_stat", usualPath: "/usr/bin/vm_stat" };

type MacCpu = Pick<Cpu, "name" | "physicalCores" | "coreKinds" | "simd">;

export async function probeMacos(context: ProbeContext, basic: Host): Promise<Host> {
  const [cpu, availableBytes] = await Promise.all([
    askTool(context, SYSCTL, ["hw", "machdep.cpu"], parseSysctl),
    askTool(context, VM_STAT, [], parseVmStat),
  ]);
  return {
    cpu: { ...basic.cpu, ...cpu, name: cpu?.name ?? basic.cpu.name },
    memory: { ...basic.memory, availableBytes },
    warnings: context.warnings,
  };
}

function parseSysctl(output: string): MacCpu | null {
  const values = parseFields(output);
  const physicalCores = numberOf(values.get("hw.physicalcpu"));
  if (!physicalCores) return null;
  return {
    name: values.get("machdep.cpu.brand_string") ?? null,
    physicalCores,
    coreKinds: tiersOf(values),
    simd: simdFromSysctl(values),
  };
}

function tiersOf(values: ReadonlyMap<string, string>): CoreKind[] {
  const count = numberOf(values.get("hw.nperflevels")) ?? 0;
  const tiers = Array.from({ length: count }, (_, level) => {
    const value = (key: string): string | undefined => values.get(`hw.perflevel${level}.${key}`);
    return {
      name: (count > 1 ? value("name")?.toLowerCase() : null) ?? tierName(level, count),
      cores: numberOf(value("physicalcpu")) ?? 0,
      threads: numberOf(value("logicalcpu")) ?? 0,
    };
  });
  return tiers.filter(({ cores }) => cores > 0);
}

/** Bytes that are free or can be reclaimed without swapping. */
function parseVmStat(output: string): number | null {
  const pageBytes = numberOf(/page size of (\d+) bytes/.exec(output)?.[1]);
  const pages = parseFields(output);
  if (pageBytes === null || !pages.has("Pages free")) return null;
  // "Pages free" leaves out speculative pages, which count among the file-backed ones.
  return ["Pages free", "File-backed pages", "Pages purgeable"].reduce(
    (sum, key) => sum + (amountOf(pages.get(key), pageBytes) ?? 0),
    0,
  );
}
