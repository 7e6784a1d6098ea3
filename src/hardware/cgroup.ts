import type { Target } from "../system/target/target.ts";
import { numberOf, parseFields } from "./fields.ts";

/** The tightest limits of a group and its ancestors; `Infinity` where there is none. */
export interface CgroupLimits {
  cpus: number;
  memoryBytes: number;
  /** What is left under the memory limits, counting the file cache as free. */
  headroomBytes: number;
}

export interface Group {
  version: 1 | 2;
  folder: string;
}

type Read = (file: string) => string | null;

const FILES = {
  cpu: { 1: ["cpu.cfs_quota_us", "cpu.cfs_period_us"], 2: ["cpu.max"] },
  memory: {
    1: ["memory.limit_in_bytes", "memory.usage_in_bytes", "memory.stat"],
    2: ["memory.max", "memory.current", "memory.stat"],
  },
} as const;

/** `membership` is /proc/self/cgroup and `mounts` is /proc/self/mountinfo. */
export async function readCgroupLimits(
  target: Target,
  membership: string,
  mounts: string,
): Promise<CgroupLimits> {
  const cpuGroups = groupsOf("cpu", membership, mounts);
  const memoryGroups = groupsOf("memory", membership, mounts);
  const paths = [
    ...cpuGroups.flatMap((group) => pathsIn(group, FILES.cpu[group.version])),
    ...memoryGroups.flatMap((group) => pathsIn(group, FILES.memory[group.version])),
  ];
  const texts = await target.readTexts(paths);
  const reader = (group: Group): Read => {
    return (file) => texts[paths.indexOf(`${group.folder}/${file}`)] ?? null;
  };
  const memory = memoryGroups.map((group) => memoryOf(group, reader(group)));
  return {
    cpus: Math.min(...cpuGroups.map((group) => quotaOf(group, reader(group)))),
    memoryBytes: Math.min(...memory.map(({ limit }) => limit)),
    headroomBytes: Math.min(...memory.map(({ limit, used }) => Math.max(0, limit - used))),
  };
}

/** This process's group for a controller, and every ancestor that is mounted. */
export function groupsOf(controller: string, membership: string, mounts: string): Group[] {
  // 4:cpu,cpuacct:/docker/1f2e    or    0::/user.slice
  const lines = [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const v1 = lines.find(([, names = ""]) => names.split(",").includes(controller));
  const path = (v1 ?? lines.find(([, names]) => names === ""))?.[2];
  if (path === undefined) return [];

  // 33 32 0:30 /docker/1f2e /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu,cpuacct
  const mount = [...mounts.matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm)].find(
    ([, , , type, options = ""]) =>
      v1 ? type === "cgroup" && options.split(",").includes(controller) : type === "cgroup2",
  );
  if (!mount) return [];
  const [, root = "", mountPoint = ""] = mount;
  // A container's mount starts at its own group, while the path starts at the host's root.
  const inside = root === "/" || `${path}/`.startsWith(`${root}/`) ? path.slice(root.length) : "";
  const names = inside.split("/").filter((name) => name !== "");
  const depth = names.includes("..") ? 0 : names.length;
  return Array.from({ length: depth + 1 }, (_, level) => ({
    version: v1 ? 1 : 2,
    folder: [mountPoint, ...names.slice(0, level)].join("/"),
  }));
}

function pathsIn(group: Group, files: readonly string[]): string[] {
  return files.map((file) => `${group.folder}/${file}`);
}

function quotaOf(group: Group, read: Read): number {
  // Version 2 has both figures in one file: "250000 100000".
  const [quota, period] = FILES.cpu[group.version]
    .flatMap((file) => (read(file) ?? "").split(" "))
    .map(numberOf);
  return quota && period ? quota / period : Infinity;
}

function memoryOf(group: Group, read: Read): { limit: number; used: number } {
  const [limit, usage, statistics] = FILES.memory[group.version].map(read);
  const stat = parseFields(statistics ?? "", " ");
  const prefix = group.version === 1 ? "total_" : "";
  const cache =
    (numberOf(stat.get(`${prefix}active_file`)) ?? 0) +
    (numberOf(stat.get(`${prefix}inactive_file`)) ?? 0);
  return { limit: numberOf(limit) ?? Infinity, used: Math.max(0, (numberOf(usage) ?? 0) - cache) };
}
