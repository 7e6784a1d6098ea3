/** Stacks merged from the root. Only what is wide enough to show is ever built. */
import { markedFrame, markedRole, type Path, type Paths, pathsOf } from "./paths.ts";
import type { Frame, Profile, Weighed } from "./profile.ts";
import type { Role } from "./roles.ts";
import { sumOf } from "./selection.ts";

export interface TreeOptions {
  /** A call with a smaller share is left out. Default: 0.005. */
  least?: number | undefined;
  /** The innermost frames are the roots, and their callers the branches. */
  inverted?: boolean | undefined;
}

export interface Call extends Pick<Frame, "name" | "library"> {
  /** Shares of the whole profile. */
  self: number;
  total: number;
  role: Role | null;
  /** The largest first. */
  callees: Call[];
}

export interface Branch<One extends Path> extends Weighed {
  frame: number;
  role: Role | null;
  paths: One[];
  /** The weight of the paths that end here. */
  self: number;
  branches: Branch<One>[];
}

/** Deeper than any real stack: perf stops at 127 frames. */
export const DEEPEST = 500;

/** The roots are the phases, where there are several. */
export function callTree(profile: Profile, options: TreeOptions = {}): Call[] {
  const all = pathsOf(profile);
  const whole = sumOf(all.paths).weight;
  const callOf = ({ frame, role, self, weight, branches }: Branch<Path>): Call => ({
    name: all.frames[frame]?.name ?? "",
    library: all.frames[frame]?.library ?? null,
    self: self / whole,
    total: weight / whole,
    role,
    callees: branches.map(callOf),
  });
  return rootOf(all, options).branches.map(callOf);
}

/** The root stands for every path, and its frame is -1. */
export function rootOf<One extends Path>(
  { paths: all, phased }: Paths<One>,
  { least = 0.005, inverted = false }: TreeOptions,
): Branch<One> {
  const narrowest = least * sumOf(all).weight;
  const markAt = ({ marks }: Path, depth: number): number =>
    marks[!inverted || (phased && depth === 0) ? depth : marks.length - depth - (phased ? 0 : 1)] ??
    0;
  const grow = (frame: number, paths: One[], depth: number): Branch<One> => {
    const groups = new Map<number, { weight: number; paths: One[] }>();
    const roles = new Map<Role | null, number>();
    let self = 0;
    for (const path of paths) {
      const role = depth > 0 ? markedRole(markAt(path, depth - 1)) : null;
      roles.set(role, (roles.get(role) ?? 0) + path.weight);
      if (path.marks.length === depth) {
        self += path.weight;
        continue;
      }
      const next = markedFrame(markAt(path, depth));
      const group = groups.get(next) ?? { weight: 0, paths: [] };
      if (group.paths.push(path) === 1) groups.set(next, group);
      group.weight += path.weight;
    }
    const branches = [...groups]
      .filter(([, { weight }]) => weight >= narrowest && weight > 0 && depth < DEEPEST)
      .sort(
        ([a, one], [b, other]) => (phased && depth === 0 ? 0 : other.weight - one.weight) || a - b,
      )
      .map(([next, group]) => grow(next, group.paths, depth + 1));
    const role = [...roles].sort((a, b) => b[1] - a[1])[0]?.[0] ?? null;
    return { frame, role, paths, self, branches, ...sumOf(paths) };
  };
  return grow(-1, all, 0);
}
