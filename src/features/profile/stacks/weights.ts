/** What a profile's weights measure. */
import type { Profile } from "./profile.ts";

/** Some sources give no periods, and then a weight is a number of samples. */
export function weighsSamples({ stacks }: Pick<Profile, "stacks">): boolean {
  return stacks.every(({ samples, weight }) => samples === weight);
}

/** The periods of perf's clocks are nanoseconds. */
export function weighsTime(profile: Profile): boolean {
  return /^(cpu|task)-clock$/.test(profile.event ?? "") && !weighsSamples(profile);
}
