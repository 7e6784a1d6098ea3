import * as v from "valibot";
import { roofline } from "../../../runs/roofline-schema.ts";
import * as part from "../../../runs/schema-parts.ts";
import { count, maybeNumber, maybeText } from "../../../system/schema.ts";
import { mixSchema } from "../../mix/record.ts";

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
export const variantResult = v.object({
  ...verdict.entries,
  /** The median of `speed`. */
  tokensPerSecond: maybeNumber,
  speed: v.nullable(part.summary),
  /** In each sample. */
  tokens: v.nullable(count),
  /** Over the scalar variant, round by round; `null` for that one itself. */
  speedUp: v.nullable(part.comparison),
  roofline: v.nullable(roofline),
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
