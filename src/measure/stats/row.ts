import type { Comparison } from "./comparison.ts";
import type { Figure } from "./figure.ts";

export const OUTCOMES = ["passed", "regressed", "undecided"] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const REASONS = [
  "too-few-runs",
  "one-process",
  "many-figures",
  "machine-moved",
  "other-machine",
  "not-repeated",
] as const;
export type Reason = (typeof REASONS)[number];

/** One figure on two sides. A ratio above 1, and `faster`, mean better, whatever the unit. */
export interface Row extends Comparison, Pick<Figure, "name" | "unit" | "better"> {
  /** The geometric mean of each side, or the median if either kept no samples. */
  base: number;
  other: number;
  /** The sides took turns in one run. */
  paired: boolean;
  /** Whether a loss above the threshold was ruled out, shown, or neither. */
  outcome: Outcome;
  /** Why the verdict is `inconclusive` or the outcome `undecided`. */
  reason: Reason | null;
  /** On each side, where more of them are the cure. */
  runsNeeded: number | null;
}
