import type { Roofline } from "../../../hardware/roofline.ts";
import type { Mix } from "../../mix/analysis/mix.ts";
import type { Comparison } from "../../../measure/stats/comparison.ts";
import type { Summary } from "../../../measure/stats/summary.ts";
import type { Variant } from "../build/build.ts";
import type { Fault } from "./fault.ts";

export interface Verdict extends Pick<Variant, "name" | "kernel" | "summary" | "compilerWarnings"> {
  /** It compiled, passed every check, and finished every run. */
  correct: boolean;
  fault: Fault | null;
}

/** From runs of their own, which are not timed. */
export interface Insight {
  /** The function with the most time or, under emulation, the most instructions. */
  hotspot: { name: string; share: number } | null;
  /** Of generation. If nothing could be sampled, the static mix of the kernel. */
  mix: Mix | null;
}

/** The speeds are `null` for a variant that is not correct, and under emulation. */
export interface VariantResult extends Verdict, Insight {
  /** The median of `speed`. */
  tokensPerSecond: number | null;
  speed: Summary | null;
  /** In each sample. */
  tokens: number | null;
  /** Over the scalar variant, round by round; `null` for that one itself. */
  speedUp: Comparison | null;
  roofline: Roofline | null;
  /** Executed for one token. Only under emulation. */
  instructionsPerToken: number | null;
}

export function verdictOf(variant: Variant, fault: Fault | null): Verdict {
  const { name, kernel, summary, compilerWarnings } = variant;
  return { name, kernel, summary, compilerWarnings, correct: fault === null, fault };
}
