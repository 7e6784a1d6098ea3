/** What the lab's commands give. Only `lab compare` stores its result. */
import * as v from "valibot";
import { rooflineSchema } from "../../hardware/schema.ts";
import * as part from "../../runs/schema-parts.ts";
import { comparisonSchema } from "../../measure/stats/comparison.ts";
import { summarySchema } from "../../measure/stats/summary.ts";
import { count, maybeNumber, maybeText } from "../../system/schema.ts";
import { mixSchema } from "../mix/kind.ts";
import { ARCHES } from "./sources/recipe.ts";
import type { RunKind } from "../../runs/kind.ts";

/** Why a variant gets no speed. */
const fault = v.object({
  kind: v.picklist(["compile-error", "wrong", "crash", "endless-loop"]),
  /** The compiler's own words, or a sentence. */
  message: v.string(),
});

const verdict = v.object({
  name: v.string(),
  kernel: v.string(),
  summary: v.string(),
  compilerWarnings: maybeText,
  /** It compiled, passed every check, and finished every run. */
  correct: v.boolean(),
  fault: v.nullable(fault),
});

/** The speeds are `null` for a variant that is not correct, and under emulation. */
const variantResult = v.object({
  ...verdict.entries,
  /** The median of `speed`. */
  tokensPerSecond: maybeNumber,
  speed: v.nullable(summarySchema),
  /** In each sample. */
  tokens: v.nullable(count),
  /** Over the scalar variant, round by round; `null` for that one itself. */
  speedUp: v.nullable(comparisonSchema),
  roofline: v.nullable(rooflineSchema),
  /** Executed for one token. Only under emulation. */
  instructionsPerToken: maybeNumber,
  /** The function with the most time or, under emulation, the most instructions. */
  hotspot: v.nullable(v.object({ name: v.string(), share: v.number() })),
  /** Of generation. If nothing could be sampled, the static mix of the kernel. */
  mix: v.nullable(mixSchema),
});

export type Fault = v.InferOutput<typeof fault>;
export type Verdict = v.InferOutput<typeof verdict>;
export type VariantResult = v.InferOutput<typeof variantResult>;

/** How the binaries were built and run. */
const labSetting = v.object({
  /** The sources', on the machine that llamatach ran on. */
  folder: v.string(),
  /** The binaries', on the target. */
  buildFolder: v.string(),
  arch: v.picklist(ARCHES),
  /** They run in qemu, so there is no speed. */
  emulated: v.boolean(),
  /** The first line of its `--version`. */
  compiler: v.string(),
  /** A model's name, or a file's. */
  weights: v.string(),
  threads: count,
  /** The variants that this machine or its tools cannot build. */
  leftOut: v.array(v.object({ name: v.string(), reason: v.string() })),
});

export const labRun = v.object({
  ...part.studyHeader,
  kind: v.literal("lab"),
  ...labSetting.entries,
  /** In each sample, unless a variant has fewer. */
  tokens: count,
  variants: v.array(variantResult),
});

export type LabSetting = v.InferOutput<typeof labSetting>;
export type LabRun = v.InferOutput<typeof labRun>;

/** Those with a speed, the fastest first. */
export function fastestFirst({ variants }: LabRun): VariantResult[] {
  return variants
    .filter(({ speed: summary }) => summary)
    .sort((a, b) => (b.tokensPerSecond ?? 0) - (a.tokensPerSecond ?? 0));
}

export const labKind: RunKind<LabRun> = { name: "lab", schema: labRun };
