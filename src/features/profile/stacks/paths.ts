/** Stacks as a tree or a flamegraph needs them: under their phase, and with a role for each frame. */
import { type Frame, PHASES, type Profile, type Weighed } from "./profile.ts";
import { OUTSIDE, type Role, ROLES, type Standing, stepper } from "./roles.ts";
import { phasesOf } from "./selection.ts";

export interface Path extends Weighed {
  /** The outermost first. Each holds a frame and a role in one number, as there may be millions. */
  marks: number[];
}

export interface Paths<One extends Path = Path> {
  frames: Pick<Frame, "name" | "library">[];
  paths: One[];
  /** Each path starts with its phase, which is one of the last frames. */
  phased: boolean;
}

export const MARKED_ROLES: readonly (Role | null)[] = [null, ...ROLES];
const ROLE_INDEXES = new Map(MARKED_ROLES.map((role, index) => [role, index]));

export function markOf(frame: number, role: Role | null): number {
  return frame * MARKED_ROLES.length + (role === null ? 0 : (ROLE_INDEXES.get(role) ?? 0));
}

export function markedFrame(mark: number): number {
  return Math.floor(mark / MARKED_ROLES.length);
}

export function markedRole(mark: number): Role | null {
  return MARKED_ROLES[mark % MARKED_ROLES.length] ?? null;
}

export function pathsOf(profile: Profile, phased: boolean = phasesOf(profile).length > 1): Paths {
  const { frames, stacks } = profile;
  const step = stepper(frames);
  const standings: Standing[] = [];
  const roots = [...PHASES, null];
  const paths = stacks
    .filter(({ weight }) => weight > 0)
    .map(({ frames: stack, phase, samples, weight }) => {
      let last = OUTSIDE;
      for (let depth = 0; depth < stack.length; depth++) {
        standings[depth] = last = step(last, stack[depth] as number);
      }
      const marks = stack.map((frame, depth) => {
        const { role, work } = standings[depth] as Standing;
        // A thread pool is waiting only in those samples that end in waiting.
        return markOf(frame, role === last.role ? role : work);
      });
      if (phased) marks.unshift(markOf(frames.length + roots.indexOf(phase), null));
      return { marks, samples, weight };
    });
  const phases = phased ? roots.map((name) => ({ name: name ?? "other", library: null })) : [];
  return { frames: [...frames, ...phases], paths, phased };
}
