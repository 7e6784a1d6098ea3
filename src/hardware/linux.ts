import type { Warning } from "../system/events.ts";
import type { Target } from "../system/target/target.ts";
import { KIB } from "../system/units.ts";
import { type CgroupLimits, readCgroupLimits } from "./cgroup.ts";
import { parseCpuinfo } from "./cpuinfo.ts";
import { amountOf, numberOf, parseFields } from "./fields.ts";
import type { Cpu, Host, Memory } from "./hardware.ts";
import { coreKindsOf, countCores, CPU_FOLDER, INTEL_KINDS, type LogicalCpu } from "./topology.ts";
import { parseCpuList } from "../system/target/proc.ts";

const NO_CPUINFO: Warning = {
  id: "probe-failed",
  message: "/proc/cpuinfo cannot be read, so the CPU's features are unknown.",
};

export async function probeLinux(target: Target, basics: Promise<Host>): Promise<Host> {
  const [cpuinfo, meminfo, status, membership, mounts, onlineList, nodeList, ...kindLists] =
    await target.readTexts([
      "/proc/cpuinfo",
      "/proc/meminfo",
      "/proc/self/status",
      "/proc/self/cgroup",
      "/proc/self/mountinfo",
      `${CPU_FOLDER}/online`,
      "/sys/devices/system/node/has_cpu",
      ...INTEL_KINDS.map(({ path }) => path),
    ]);
  const [basic, online] = [await basics, parseCpuList(onlineList)];
  const [cpus, limits] = await Promise.all([
    readTopology(target, online, kindLists.map(parseCpuList)),
    readCgroupLimits(target, membership ?? "", mounts ?? ""),
  ]);

  const info = parseCpuinfo(cpuinfo ?? "");
  const logicalCpus = online.length || basic.cpu.logicalCpus;
  // Newer versions of Node fold the quota into their count, so the mask is read from its source.
  const mask = parseCpuList(parseFields(status ?? "").get("Cpus_allowed_list"));
  const unranked = info.mixedCores && cpus.some(({ capacity }) => capacity === null);
  return {
    cpu: {
      name: info.name ?? basic.cpu.name,
      arch: target.arch,
      physicalCores: countCores(cpus) || null,
      logicalCpus,
      coreKinds: unranked ? [] : coreKindsOf(cpus),
      ...threadLimit(logicalCpus, mask.length || basic.cpu.usableThreads, limits.cpus),
      simd: info.simd,
      numaNodes: parseCpuList(nodeList).length || null,
    },
    memory: memoryOf(basic.memory.totalBytes, meminfo ?? "", limits),
    warnings: cpuinfo ? [] : [NO_CPUINFO],
  };
}

/** Empty unless sysfs describes every CPU. */
async function readTopology(
  target: Target,
  online: readonly number[],
  kindLists: readonly number[][],
): Promise<LogicalCpu[]> {
  const readEach = (file: string): Promise<(string | null)[]> =>
    target.readTexts(online.map((id) => `${CPU_FOLDER}/cpu${id}/${file}`));
  const [siblings, capacities] = await Promise.all([
    readEach("topology/thread_siblings_list"),
    target.arch === "x64" ? [] : readEach("cpu_capacity"),
  ]);
  if (siblings.includes(null)) return [];
  return online.map((id, index) => ({
    id,
    core: siblings[index] ?? "",
    kind: INTEL_KINDS[kindLists.findIndex((list) => list.includes(id))]?.name ?? null,
    capacity: numberOf(capacities[index]),
  }));
}

function threadLimit(
  logicalCpus: number,
  allowedCpus: number,
  quotaCpus: number,
): Pick<Cpu, "usableThreads" | "limitedBy"> {
  const byAffinity = Math.min(allowedCpus, logicalCpus);
  if (quotaCpus < byAffinity) {
    return { usableThreads: Math.max(1, Math.floor(quotaCpus)), limitedBy: "cgroup" };
  }
  return { usableThreads: byAffinity, limitedBy: byAffinity < logicalCpus ? "affinity" : null };
}

function memoryOf(totalBytes: number, meminfo: string, limits: CgroupLimits): Memory {
  const available = amountOf(parseFields(meminfo).get("MemAvailable"), KIB);
  if (limits.memoryBytes >= totalBytes) {
    return { totalBytes, availableBytes: available, limitBytes: null };
  }
  return {
    totalBytes,
    availableBytes: Math.min(available ?? Infinity, limits.headroomBytes),
    limitBytes: limits.memoryBytes,
  };
}
