/** What `mix` takes, and which of it goes with which subject. */
import { InputError } from "../../system/errors.ts";
import { SVE_BITS } from "./bases/find-qemu.ts";
import { BASES, type Basis } from "./shares/shares.ts";
import { badOption, checkChoice, checkWhole } from "../../system/checks.ts";
import type { ProfileOptions } from "../profile/index.ts";

export interface MixOptions
  extends Omit<
    ProfileOptions,
    "counters" | "heap" | "keepAs" | "onScript" | "event" | "root" | "askPassword"
  > {
  /** Default: `static` for a binary, `emulated` for an Arm program on another CPU, else `sampled`. */
  basis?: Basis | undefined;
  /** Only these. Each is a whole name, a pattern with `*`, or else a part of a name. */
  functions?: readonly string[] | undefined;
  /** How many loops to list. Default: 3. */
  loops?: number | undefined;
  /** Of the emulated CPU. Default: 256. */
  sveBits?: number | undefined;
  /** Where the emulated program's loader and libraries are. */
  sysroot?: string | undefined;
}

export const DEFAULT_LOOPS = 3;
const MAX_LOOPS = 50;

export function checkMixOptions({ basis, functions = [], loops, sveBits }: MixOptions): void {
  checkChoice("--basis", basis, BASES);
  checkWhole("--loops", loops, 0, MAX_LOOPS);
  if (sveBits !== undefined && !SVE_BITS.includes(sveBits)) {
    throw badOption("--sve-bits", sveBits, `one of ${SVE_BITS.join(", ")}`);
  }
  const blank = functions.find((name) => name.trim() === "");
  if (blank !== undefined)
    throw badOption("--function", blank, "a function's name, or a part of it");
}

/** The first of `possible` is the default. Refuses a basis, or a flag, that the subject cannot have. */
export function chooseBasis(
  options: MixOptions,
  subject: { noun: string; possible: readonly Basis[]; fix: string },
): Basis {
  const { basis = subject.possible[0] ?? "sampled" } = options;
  if (!subject.possible.includes(basis)) {
    const message = `The mix of ${subject.noun} is ${subject.possible.join(" or ")}, and cannot be ${basis}.`;
    throw new InputError("bad-usage", message, subject.fix);
  }
  const uses: [flag: string, value: unknown, bases: Basis[]][] = [
    ["--sve-bits", options.sveBits, ["emulated"]],
    ["--sysroot", options.sysroot, ["emulated"]],
    ["--function", options.functions?.[0], ["static", "sampled", "emulated"]],
    ["--loops", options.loops, ["static", "sampled", "emulated"]],
    ["--phase", options.phases, ["sampled", "counted"]],
    ["--freq", options.frequency, ["sampled"]],
    ["--call-graph", options.callGraph, ["sampled"]],
    ["--timeout", options.timeoutSeconds, ["sampled", "counted", "emulated"]],
  ];
  for (const [flag, value, bases] of uses) {
    if (value === undefined || bases.includes(basis)) continue;
    const message = `${flag} does not apply to this mix, which is ${basis}.`;
    throw new InputError("bad-usage", message, "Leave it out.");
  }
  return basis;
}
