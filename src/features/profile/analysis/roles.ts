/** What a function does for a model. `role-table.ts` says which functions have which role. */
import { bareName, patternOf } from "./name-patterns.ts";
import type { Frame, Profile } from "../data/profile.ts";
import { HELPERS, RULES, type Rule, TAKES_OVER } from "./role-table.ts";

export { bareName };

const ROLE_LABELS = {
  matmul: "Matrix multiply",
  dequantise: "Dequantise",
  quantise: "Quantise",
  attention: "Attention",
  softmax: "Softmax",
  rope: "Rope",
  norm: "Norm",
  activation: "Activation",
  recurrent: "Recurrent layers",
  elementwise: "Element-wise",
  memory: "Copy and allocation",
  paging: "Page faults",
  tokeniser: "Tokeniser",
  sampler: "Sampler",
  graph: "Graph and dispatch",
  gpu: "GPU driver",
  waiting: "Waiting",
  loading: "Loading",
  io: "Input and output",
  runtime: "Node and V8",
  system: "Operating system",
} as const;

export type Role = keyof typeof ROLE_LABELS;
export const ROLES = Object.keys(ROLE_LABELS) as Role[];

export function roleLabel(role: Role | null): string {
  return role === null ? "No role" : ROLE_LABELS[role];
}

/** What is known of a stack from its outermost frame down to this one. */
export interface RoleState {
  /** Of a sample that ends here. */
  role: Role | null;
  /** The work that this frame is a part of, which a callee with no role of its own is given. */
  work: Role | null;
}

export const NO_ROLE: RoleState = { role: null, work: null };

type Kind = Rule | "helper" | "plain";
type Named = Pick<Frame, "name" | "library">;

/** The role of a sample with this stack, the outermost frame first. One frame is enough. */
export function roleOf(stack: readonly Named[]): Role | null {
  const step = roleStepper(stack);
  return stack.reduce((caller, _, index) => step(caller, index), NO_ROLE).role;
}

/** The role of each of the profile's stacks. */
export function stackRoles({ frames, stacks }: Profile): (Role | null)[] {
  const step = roleStepper(frames);
  return stacks.map((stack) => stack.frames.reduce(step, NO_ROLE).role);
}

/** Gives the step from a caller to one of `frames`. Each name is matched once. */
export function roleStepper(
  frames: readonly Named[],
): (caller: RoleState, frame: number) => RoleState {
  const kinds: (Kind | undefined)[] = frames.map(() => undefined);
  return (caller, frame) => {
    const kind = (kinds[frame] ??= kindOf(frames[frame] as Named));
    const { work } = caller;
    // The kernel calls no library: such a caller is where the unwinding went wrong.
    if (kind === "helper" && caller.role !== "system") return caller;
    if (typeof kind === "string") return caller.role === work ? caller : { role: work, work };
    if (kind.lastResort && caller.role !== null) return caller;
    if (work !== null && TAKES_OVER[work]?.includes(kind.role)) return { role: work, work };
    return { role: kind.role, work: kind.ownOnly ? work : kind.role };
  };
}

/** Portable C in place of a kernel for this CPU. ggml may also give that the kernel's plain name. */
export function isFallback(name: string): boolean {
  return /_(generic|ref|scalar)$/.test(bareName(name));
}

const MATCHERS = [...RULES, HELPERS].map((rule) => ({
  kind: "role" in rule ? (rule as Rule) : ("helper" as const),
  name: rule.names === undefined ? null : patternOf(rule.names),
  library: rule.libraries === undefined ? null : patternOf(rule.libraries),
}));

function kindOf(frame: Named): Kind {
  const bare = bareName(frame.name);
  // Folded stacks have no libraries, but name a frame that has no symbol for its library.
  const file =
    frame.library ??
    /^\[(kernel|vdso)\]$/.exec(frame.name)?.[0] ??
    /^\[(.+)\]$/.exec(frame.name)?.[1] ??
    "";
  const byName = MATCHERS.find(
    ({ kind, name, library }) =>
      name?.test(bare) && (kind === "helper" || !kind.both || library?.test(file)),
  );
  if (byName && byName.kind !== "helper") return byName.kind;
  const byLibrary = MATCHERS.find(
    ({ kind, library }) => (kind === "helper" || !kind.both) && library?.test(file),
  );
  return (byLibrary ?? byName)?.kind ?? "plain";
}
