/** What the lab's commands give. Only `lab compare` stores its result. */
import * as v from "valibot";
import * as part from "../../runs/schema-parts.ts";
import { count } from "../../system/schema.ts";
import { ARCHES } from "./sources/recipe.ts";
import { variantResult, type VariantResult } from "./variants/result.ts";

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
