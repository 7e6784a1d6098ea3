/** One flamegraph of two profiles: the new one's widths, coloured by what changed. */
import { deviations, period } from "../compare/changes.ts";
import { markedFrame, markedRole, markOf, pathsOf } from "../analysis/paths.ts";
import { type Profile, sumOf } from "../data/profile.ts";
import type { ProfilePair } from "../compare/scaled-pair.ts";
import type { Graph } from "./graph.ts";
import type { Path } from "../analysis/call-tree.ts";

export const ALIGNED = "Callers that only one of the two has are left out of the picture.";
/** About as many separate branches as the eye takes in. Chance colours one in 1 picture of 20. */
const BRANCHES = 50;
/** The share of the time that leaving out callers must bring into line, to be worth their loss. */
const WORTH_ALIGNING = 0.25;
/** With less of its share on the other side, a caller is in only a few stray stacks there. */
const TRACE = 0.1;

/** `aligned` says that the callers which only one profile has are left out. */
export function differentialGraph(
  pair: ProfilePair,
  title: string,
  subtitle: string,
): Graph & { aligned: boolean } {
  const phased = (pair.phases?.length ?? 0) > 1;
  const frames: Graph["frames"] = [];
  const indexes = new Map<string, number>();
  const merged = (profile: Profile): Path[] => {
    const own = pathsOf(profile, phased);
    const places = own.frames.map((frame, index) => {
      // A phase is kept apart from a function of the same name.
      const key = `${index < profile.frames.length ? "function" : "phase"} ${frame.name}`;
      if (!indexes.has(key)) indexes.set(key, frames.push(frame) - 1);
      return indexes.get(key) ?? 0;
    });
    const moved = (mark: number): number =>
      markOf(places[markedFrame(mark)] ?? 0, markedRole(mark));
    return own.paths.map((path) => ({ ...path, marks: path.marks.map(moved) }));
  };
  const whole = [merged(pair.other), merged(pair.base)] as const;
  const shared = [
    withCallersOf(whole[0], whole[1], phased),
    withCallersOf(whole[1], whole[0], phased),
  ] as const;
  const aligned = overlap(...shared) - overlap(...whole) > WORTH_ALIGNING;
  const [after, before] = aligned ? shared : whole;
  const paths = [
    ...after,
    ...before.map(({ marks, weight }) => ({
      marks,
      samples: 0,
      weight: 0,
      before: weight,
    })),
  ];
  const noise = ({ stacks }: Profile): number => deviations(BRANCHES) ** 2 * period(sumOf(stacks));
  return {
    frames,
    paths,
    phased,
    title,
    subtitle: aligned && subtitle ? `${subtitle}. ${ALIGNED}` : subtitle,
    aligned,
    inverted: false,
    measure: pair.event ?? "samples",
    noise: [noise(pair.base), noise(pair.other)],
  };
}

/** One renamed or added caller near the root would otherwise make all that it calls look new. */
function withCallersOf(paths: readonly Path[], others: readonly Path[], phased: boolean): Path[] {
  const [own, theirs] = [totals(paths), totals(others)];
  const kept = phased ? 1 : 0;
  const isShared = (frame: number): boolean =>
    (theirs.get(frame) ?? 0) >= TRACE * (own.get(frame) ?? 0);
  return paths.map((path) => ({
    ...path,
    marks: path.marks.filter(
      (mark, depth) =>
        depth === path.marks.length - 1 || depth < kept || isShared(markedFrame(mark)),
    ),
  }));
}

/** For each frame, the share of the time in the stacks that hold it. */
function totals(paths: readonly Path[]): Map<number, number> {
  const whole = sumOf(paths).weight;
  const shares = new Map<number, number>();
  for (const { marks, weight } of paths) {
    for (const frame of new Set(marks.map(markedFrame)))
      shares.set(frame, (shares.get(frame) ?? 0) + weight / whole);
  }
  return shares;
}

/** The share of the time that lies in the same stacks on both sides. */
function overlap(first: readonly Path[], second: readonly Path[]): number {
  const sharesOf = (paths: readonly Path[]): Map<string, number> => {
    const total = sumOf(paths).weight;
    const shares = new Map<string, number>();
    for (const { marks, weight } of paths) {
      const key = marks.join();
      shares.set(key, (shares.get(key) ?? 0) + weight / total);
    }
    return shares;
  };
  const others = sharesOf(second);
  return [...sharesOf(first)].reduce(
    (sum, [key, share]) => sum + Math.min(share, others.get(key) ?? 0),
    0,
  );
}
