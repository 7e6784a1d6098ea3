import type { Target } from "../system/target/target.ts";
import { numberOf, parseFields } from "./fields.ts";

/** The tightest limits of a group and its ancestors; `Infinity` where there is none. */
export interface CgroupLimits {
  cpus: number;
  memoryBytes: number;
  /** What is left under the memory limits, counting the file cache as free. */
  headroomBytes: number;
}

interface Group {
  version: 1 | 2;
  folder: string;
}

/** `texts` are in the order of `FILES`. */
type GroupFiles = Pick<Group, "version"> & { texts: (string | null)[] };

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
  const read = (controller: keyof typeof FILES): Promise<GroupFiles[]> =>
    Promise.all(
      groupsOf(controller, membership, mounts).map(async ({ version, folder }) => {
        const paths = FILES[controller][version].map((file) => `${folder}/${file}`);
        return { version, texts: await target.readTexts(paths) };
      }),
    );
  const [cpuGroups, memoryGroups] = await Promise.all([read("cpu"), read("memory")]);
  const memory = memoryGroups.map(memoryOf);
  return {
    cpus: Math.min(...cpuGroups.map(quotaOf)),
    memoryBytes: Math.min(...memory.map(({ limit }) => limit)),
    headroomBytes: Math.min(...memory.map(({ limit, used }) => Math.max(0, limit - used))),
  };
}

/** This process's group for a controller, and every ancestor that is mounted. */
function groupsOf(controller: string, membership: string, mounts: string): Group[] {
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

function quotaOf({ texts }: GroupFiles): number {
  // Version 2 has both figures in one file: "250000 100000".
  const [quota, period] = texts.flatMap((text) => (text ?? "").split(" ")).map(numberOf);
  return quota && period ? quota / period : Infinity;
}

function memoryOf({ version, texts }: GroupFiles): { limit: number; used: number } {
  const [limit, usage, statistics] = texts;
  const stat = parseFields(statistics ?? "", " ");
  const prefix = version === 1 ? "total_" : "";
  const cache =
    (numberOf(stat.get(`${prefix}active_file`)) ?? 0) +
    (numberOf(stat.get(`${prefix}inactive_file`)) ?? 0);
  return { limit: numberOf(limit) ?? Infinity, used: Math.max(0, (numberOf(usage) ?? 0) - cache) };
}
