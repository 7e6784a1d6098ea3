/** What `lab compare` stores. */
import * as v from "valibot";
import { FAULT_KINDS, type LeftOut } from "./variants/fault.ts";
import { ARCHES, type Arch } from "./variants/recipe.ts";
import type { VariantResult } from "./variants/result.ts";
import { roofline } from "../../runs/roofline-schema.ts";
import * as part from "../../runs/schema-parts.ts";
import { type Schema, count, maybeNumber, maybeText } from "../../system/schema.ts";
import type { StudyHeader } from "../../runs/study.ts";
import { mixSchema } from "../mix/record.ts";

/** How the binaries were built and run. */
export interface LabSetting {
  /** The sources', on the machine that llamatach ran on. */
  folder: string;
  /** The binaries', on the target. */
  buildFolder: string;
  arch: Arch;
  /** They ran in qemu, so there is no speed. */
  emulated: boolean;
  /** The first line of its `--version`. */
  compiler: string;
  /** A model's name, or a file's. */
  weights: string;
  threads: number;
  leftOut: LeftOut[];
}

export interface LabRun extends StudyHeader, LabSetting {
  kind: "lab";
  /** In each sample, unless a variant has fewer. */
  tokens: number;
  variants: VariantResult[];
}

const variant: Schema<VariantResult> = v.object({
  name: v.string(),
  kernel: v.string(),
  summary: v.string(),
  compilerWarnings: maybeText,
  correct: v.boolean(),
  fault: v.nullable(v.object({ kind: v.picklist(FAULT_KINDS), message: v.string() })),
  tokensPerSecond: maybeNumber,
  speed: v.nullable(part.summary),
  tokens: v.nullable(count),
  speedUp: v.nullable(part.comparison),
  roofline: v.nullable(roofline),
  instructionsPerToken: maybeNumber,
  hotspot: v.nullable(v.object({ name: v.string(), share: v.number() })),
  mix: v.nullable(mixSchema),
});

export const labRun = v.object({
  ...part.studyHeader,
  kind: v.literal("lab"),
  folder: v.string(),
  buildFolder: v.string(),
  arch: v.picklist(ARCHES),
  emulated: v.boolean(),
  compiler: v.string(),
  weights: v.string(),
  threads: count,
  leftOut: v.array(v.object({ name: v.string(), reason: v.string() })),
  tokens: count,
  variants: v.array(variant),
}) satisfies Schema<LabRun>;
