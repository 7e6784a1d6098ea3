import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { ARCHES, type Arch } from "./sources/recipe.ts";
import { SVE_BITS } from "../mix/index.ts";
import type { Target } from "../../system/target/target.ts";
import { checkChoice, checkSeconds, checkWhole } from "../../system/checks.ts";
import type { TargetOptions } from "../../system/target/on-target.ts";

export const DEFAULT_TOKENS = 150;
/** The programs' own limit. */
const MAX_THREADS = 1024;

export interface LabBuildOptions extends Observed, TargetOptions {
  /** The lab's folder, on this machine. Default: the current one if it is a lab, else `gpt2-lab`. */
  dir?: string | undefined;
  /** `arm64` on another machine cross-compiles, and runs the binaries in qemu. */
  arch?: string | undefined;
  /** A folder with KleidiAI's headers and library. Default: the last one given, else the system's. */
  kleidiai?: string | undefined;
  /** `gpt2`, `distilgpt2`, `gpt2-medium`, `tiny`, or a weights file. Default: `gpt2`, or `tiny` in qemu. */
  model?: string | undefined;
}

export interface LabOptions extends LabBuildOptions {
  /** Default: 1. */
  threads?: number | undefined;
  /** The length of the emulator's SVE vectors. */
  sveBits?: number | undefined;
  /** Replaces the limit on each run, which otherwise scales with the scalar variant's speed. */
  timeoutSeconds?: number | undefined;
}

/** Gives the architecture that was asked for, under the name that the lab uses. */
export function checkLabOptions(target: Target, options: LabOptions): Arch | undefined {
  const { threads, sveBits, timeoutSeconds } = options;
  const arch = options.arch?.replace(/^aarch64$/, "arm64").replace(/^(x86[-_]64|amd64)$/, "x64");
  checkChoice("--arch", arch, ARCHES);
  checkWhole("--threads", threads, 1, MAX_THREADS);
  checkChoice("--sve-bits", sveBits?.toString(), SVE_BITS.map(String));
  checkSeconds("--timeout", timeoutSeconds);
  if (sveBits !== undefined && (arch ?? target.arch) === target.arch) {
    const fix = "Leave it out, or add --arch arm64 on a machine that is not Arm.";
    throw new InputError("bad-usage", "--sve-bits goes only with emulation.", fix);
  }
  return arch as Arch | undefined;
}
