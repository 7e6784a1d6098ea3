/** `sample` counts a thread that sleeps, and a server has more of those than threads that work. */
import type { Profile, Stack } from "../stacks/profile.ts";
import { roleOf } from "../stacks/roles.ts";

/** A thread that is blocked for more of its time than this is left out. */
const ASLEEP_SHARE = 0.99;

/** The whole profile if every thread slept, as when a GPU does the work. */
export function withoutSleepers(profile: Profile): Profile {
  const blocked = profile.frames.map(
    (frame) => frame.library === "libsystem_kernel.dylib" && roleOf([frame]) === "waiting",
  );
  const tallies = profile.threads.map(() => ({ all: 0, asleep: 0 }));
  for (const { thread, frames, samples } of profile.stacks) {
    const tally = tallies[thread];
    if (!tally) continue;
    tally.all += samples;
    if (blocked[frames.at(-1) ?? 0]) tally.asleep += samples;
  }
  const works = ({ thread }: Stack): boolean => {
    const { all = 0, asleep = 0 } = tallies[thread] ?? {};
    return asleep <= ASLEEP_SHARE * all;
  };
  const stacks = profile.stacks.filter(works);
  return stacks.length > 0 ? { ...profile, stacks } : profile;
}
