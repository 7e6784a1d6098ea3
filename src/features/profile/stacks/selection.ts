import { PHASES, type Profile, type ProfilePhase, type Weighted } from "./profile.ts";

/** Samples that have no phase are always kept. The frames and threads keep their indexes. */
export function inPhases(profile: Profile, phases: readonly ProfilePhase[]): Profile {
  const kept = ({ phase }: { phase: ProfilePhase | null }): boolean =>
    phase === null || phases.includes(phase);
  return {
    ...profile,
    stacks: profile.stacks.filter(kept),
    binaries: profile.binaries.map((binary) => ({ ...binary, hits: binary.hits.filter(kept) })),
  };
}

/** Those that have samples, in their order. */
export function phasesOf({ stacks }: Profile): ProfilePhase[] {
  return PHASES.filter((phase) => stacks.some((stack) => stack.phase === phase));
}

export function sumOf(parts: readonly Weighted[]): Weighted {
  const sum = { samples: 0, weight: 0 };
  for (const { samples, weight } of parts) {
    sum.samples += samples;
    sum.weight += weight;
  }
  return sum;
}
