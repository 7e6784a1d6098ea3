/** Where a profile's time went. A share runs from 0 to 1, and is of the weight. */
import * as v from "valibot";
import { type Profile, type Stack, sumOf, type Weighted } from "../data/profile.ts";
import {
  isFallback,
  NO_ROLE,
  type Role,
  ROLES,
  type RoleState,
  roleStepper,
  stackRoles,
} from "./roles.ts";
import { maybeText } from "../../../system/schema.ts";

export const hotspotSchema = v.object({
  name: v.string(),
  library: maybeText,
  /** The share in the function itself. */
  self: v.number(),
  /** The share with the function anywhere on the stack, however often. */
  total: v.number(),
  /** Those in the function itself. */
  samples: v.number(),
  /** That of most of its own samples: a dot product may serve both attention and a projection. */
  role: v.nullable(v.picklist(ROLES)),
  /** Its name marks it as portable code that stands in for a kernel for this CPU. */
  fallback: v.boolean(),
});
export type Hotspot = v.InferOutput<typeof hotspotSchema>;

export interface Share<Name = string> {
  name: Name;
  share: number;
  samples: number;
}

/** Each list has the largest share first. */
export interface Analysis extends Weighted {
  /** Every function, by self and then by total time. */
  hotspots: Hotspot[];
  /** `null` names the samples that have no role. */
  roles: Share<Role | null>[];
  threads: Share[];
  /** By the innermost frame. `null` where the source names no library. */
  libraries: Share<string | null>[];
}

interface Totals {
  own: Stack[];
  total: number;
  /** The last stack counted in `total`, so that recursion counts once. */
  counted: Stack | null;
  /** The work that it is a part of wherever it is called; `null` if that differs. */
  work: Role | null;
}

/** `inPhases` chooses the phases beforehand. */
export function analyse(profile: Profile): Analysis {
  const { frames, stacks, threads } = profile;
  const whole = sumOf(stacks);
  const step = roleStepper(frames);
  const allTotals: (Totals | undefined)[] = frames.map(() => undefined);
  const roles = new Map<Stack, Role | null>();
  for (const stack of stacks) {
    let state: RoleState = NO_ROLE;
    let totals: Totals | undefined;
    for (const frame of stack.frames) {
      state = step(state, frame);
      totals = allTotals[frame] ??= { own: [], total: 0, counted: null, work: state.work };
      if (totals.work !== state.work) totals.work = null;
      if (totals.counted !== stack) totals.total += stack.weight;
      totals.counted = stack;
    }
    totals?.own.push(stack);
    roles.set(stack, state.role);
  }
  const roleOf = (stack: Stack): Role | null => roles.get(stack) ?? null;
  const hotspots = frames.flatMap(({ name, library }, index): Hotspot[] => {
    const totals = allTotals[index];
    if (!totals) return [];
    const { samples, weight } = sumOf(totals.own);
    const [main] = sharesBy(totals.own, roleOf);
    const [self, total] = [shareOf(weight, whole), shareOf(totals.total, whole)];
    const role = main ? main.name : totals.work;
    return [{ name, library, self, total, samples, role, fallback: isFallback(name) }];
  });
  return {
    ...whole,
    hotspots: hotspots.sort((a, b) => b.self - a.self || b.total - a.total),
    roles: sharesBy(stacks, roleOf),
    threads: sharesBy(stacks, ({ thread }) => threads[thread] ?? ""),
    libraries: sharesBy(stacks, (stack) => frames[stack.frames.at(-1) ?? 0]?.library ?? null),
  };
}

/** The `roles` of `analyse`, without the rest of its work. */
export function roleSharesOf(profile: Profile): Share<Role | null>[] {
  const roles = stackRoles(profile);
  return sharesBy(profile.stacks, (_, index) => roles[index] ?? null);
}

export function sharesBy<Name>(
  stacks: readonly Stack[],
  nameOf: (stack: Stack, index: number) => Name,
): Share<Name>[] {
  const whole = sumOf(stacks);
  const groups = new Map<Name, Weighted>();
  stacks.forEach((stack, index) => {
    const name = nameOf(stack, index);
    let group = groups.get(name);
    if (!group) groups.set(name, (group = { samples: 0, weight: 0 }));
    group.samples += stack.samples;
    group.weight += stack.weight;
  });
  return [...groups]
    .map(([name, { samples, weight }]) => ({ name, share: shareOf(weight, whole), samples }))
    .sort((a, b) => b.share - a.share);
}

function shareOf(weight: number, whole: Weighted): number {
  return whole.weight > 0 ? weight / whole.weight : 0;
}
