import type { Frame, Profile, ProfilePhase } from "../stacks/profile.ts";

/** One profile from one for each phase. They have no addresses. `null` if there is none. */
export function mergePhases(
  parts: readonly { phase: ProfilePhase | null; profile: Profile }[],
): Profile | null {
  const [first] = parts;
  if (!first) return null;
  const [frames, threads]: [Frame[], string[]] = [[], []];
  const frameIndex = indexer(frames, ({ name, library }) => `${name}\0${library}`);
  const threadIndex = indexer(threads, (name) => name);
  const stacks = parts.flatMap(({ phase, profile }) => {
    const [ownFrames, ownThreads] = [
      profile.frames.map(frameIndex),
      profile.threads.map(threadIndex),
    ];
    return profile.stacks.map((stack) => ({
      ...stack,
      frames: stack.frames.map((frame) => ownFrames[frame] ?? 0),
      thread: ownThreads[stack.thread] ?? 0,
      phase,
    }));
  });
  return { ...first.profile, frames, threads, stacks, binaries: [] };
}

/** Gives an item's place in `list`, and adds it if it is new. */
function indexer<T>(list: T[], keyOf: (item: T) => string): (item: T) => number {
  const places = new Map<string, number>();
  return (item) => {
    const place = places.get(keyOf(item)) ?? list.push(item) - 1;
    places.set(keyOf(item), place);
    return place;
  };
}
