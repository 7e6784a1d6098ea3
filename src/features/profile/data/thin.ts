/** Makes a profile smaller, and keeps the totals of each thread and phase. */
import {
  type Frame,
  type Hit,
  OTHER_FUNCTIONS,
  OTHER_STACKS,
  type Profile,
  type Stack,
} from "./profile.ts";

export interface Thinned {
  profile: Profile;
  /** Those that lost their callers. */
  samples: number;
}

/** Keeps the `most` heaviest stacks whole. The others keep their innermost frame, if it is among the `mostLeaves` heaviest. */
export function thinProfile(profile: Profile, most: number, mostLeaves: number): Thinned {
  const sorted = profile.stacks.toSorted((a, b) => b.weight - a.weight);
  const [whole, light] = [sorted.slice(0, most), sorted.slice(most)];
  const leaves = heaviestLeaves(light, mostLeaves);

  const frames: Frame[] = [OTHER_STACKS, OTHER_FUNCTIONS].map((name) => ({
    name,
    library: null,
    known: true,
  }));
  const places = new Int32Array(profile.frames.length);
  const place = (old: number): number =>
    (places[old] ||= frames.push(profile.frames[old] as Frame) - 1);

  const kept = whole.map((stack) => ({ ...stack, frames: stack.frames.map(place) }));
  const merged = new Map<string, Stack>();
  for (const stack of light) {
    const old = stack.frames.at(-1) ?? 0;
    const leaf = leaves.has(old) ? place(old) : 1;
    const key = `${leaf} ${stack.thread} ${stack.phase}`;
    const sum = merged.get(key) ?? { ...stack, frames: [0, leaf], samples: 0, weight: 0 };
    sum.samples += stack.samples;
    sum.weight += stack.weight;
    merged.set(key, sum);
  }
  const moved = (hit: Hit): Hit => ({ ...hit, frame: places[hit.frame] || 1 });
  const binaries = profile.binaries.map((binary) => ({ ...binary, hits: binary.hits.map(moved) }));
  return {
    profile: { ...profile, frames, stacks: [...kept, ...merged.values()], binaries },
    samples: light.reduce((sum, { samples }) => sum + samples, 0),
  };
}

function heaviestLeaves(stacks: readonly Stack[], most: number): Set<number> {
  const weights = new Map<number, number>();
  for (const { frames, weight } of stacks) {
    const leaf = frames.at(-1) ?? 0;
    weights.set(leaf, (weights.get(leaf) ?? 0) + weight);
  }
  const sorted = [...weights].sort(([, a], [, b]) => b - a);
  return new Set(sorted.slice(0, most).map(([leaf]) => leaf));
}
