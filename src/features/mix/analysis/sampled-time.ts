/** Which of a profile's samples are work, as against waiting and loading. */
import type { Hit, Profile, ProfilePhase } from "../../profile/stacks/profile.ts";
import { stackRoles } from "../../profile/stacks/roles.ts";

export interface SampledTime {
  /** These are weights. */
  total: number;
  waiting: number;
  loading: number;
  /** In phases that were not asked for. */
  unasked: number;
  /** The part of a hit's weight that is work in an asked phase. */
  workShare(hit: Hit): number;
  inAskedPhase(hit: Hit): boolean;
}

/** A hit knows only its own function, so it takes the roles of the stacks that end there. */
export function sampledTime(profile: Profile, phases?: readonly ProfilePhase[]): SampledTime {
  const asked = (phase: ProfilePhase | null): boolean =>
    phases && phase ? phases.includes(phase) : phase !== "load";
  const sums = { total: 0, waiting: 0, loading: 0, unasked: 0 };
  const leaves = new Map<string, { all: number; work: number }>();
  const roles = stackRoles(profile);
  profile.stacks.forEach(({ frames, phase, weight }, index) => {
    const role = roles[index];
    const key = `${frames.at(-1)} ${phase}`;
    const leaf = leaves.get(key) ?? { all: 0, work: 0 };
    leaves.set(key, leaf);
    leaf.all += weight;
    sums.total += weight;
    if (!asked(phase)) sums[phase === "load" ? "loading" : "unasked"] += weight;
    else if (role === "waiting") sums.waiting += weight;
    else if (role === "loading" && phase !== "load") sums.loading += weight;
    else leaf.work += weight;
  });
  return {
    ...sums,
    inAskedPhase: ({ phase }) => asked(phase),
    workShare: ({ frame, phase }) => {
      const leaf = leaves.get(`${frame} ${phase}`);
      return leaf?.all ? leaf.work / leaf.all : 0;
    },
  };
}
