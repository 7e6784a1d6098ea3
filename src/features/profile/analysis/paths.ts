/** Stacks as a tree or a flamegraph needs them: under their phase, and with a role for each frame. */
import { type Frame, PHASES, phasesOf, type Profile } from "../data/profile.ts";
import { NO_ROLE, type Role, ROLES, type RoleState, roleStepper } from "./roles.ts";
import { type Call, CallTree, MAX_TREE_DEPTH, type Path } from "./call-tree.ts";

export interface Paths {
  frames: Pick<Frame, "name" | "library">[];
  paths: Path[];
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
  const step = roleStepper(frames);
  const states: RoleState[] = [];
  const roots = [...PHASES, null];
  const paths = stacks
    .filter(({ weight }) => weight > 0)
    .map(({ frames: stack, phase, samples, weight }) => {
      let last = NO_ROLE;
      for (let depth = 0; depth < stack.length; depth++) {
        states[depth] = last = step(last, stack[depth] as number);
      }
      const marks = stack.map((frame, depth) => {
        const { role, work } = states[depth] as RoleState;
        // A thread pool is waiting only in those samples that end in waiting.
        return markOf(frame, role === last.role ? role : work);
      });
      if (phased) marks.unshift(markOf(frames.length + roots.indexOf(phase), null));
      return { marks, samples, weight };
    });
  const phases = phased ? roots.map((name) => ({ name: name ?? "other", library: null })) : [];
  return { frames: [...frames, ...phases], paths, phased };
}

export interface NamedCall extends Pick<Frame, "name" | "library"> {
  /** Shares of the whole profile. */
  self: number;
  total: number;
  role: Role | null;
  /** The largest first. */
  callees: NamedCall[];
}

/** The calls with a share of `least` or more. The roots are the phases, where there are several. */
export function callTree(profile: Profile, { least = 0.005, inverted = false } = {}): NamedCall[] {
  const { frames, paths, phased } = pathsOf(profile);
  const tree = new CallTree(paths, { roleCount: MARKED_ROLES.length, phased, inverted });
  const whole = tree.root.weight;
  const calleesOf = (caller: Call): NamedCall[] =>
    (caller.depth < MAX_TREE_DEPTH ? tree.calleesOf(caller) : [])
      .filter(({ weight }) => weight >= least * whole)
      .map((call) => ({
        name: frames[call.frame]?.name ?? "",
        library: frames[call.frame]?.library ?? null,
        self: call.self / whole,
        total: call.weight / whole,
        role: markedRole(tree.roleOf(call)),
        callees: calleesOf(call),
      }));
  return calleesOf(tree.root);
}
