import * as v from "valibot";
import { count } from "../../system/schema.ts";
import { comparisonSchema } from "./comparison.ts";
import { figureSchema } from "./figure.ts";

const reason = v.picklist([
  "too-few-runs",
  "one-process",
  "many-figures",
  "machine-moved",
  "other-machine",
  "not-repeated",
]);
export type Reason = v.InferOutput<typeof reason>;

export const rowSchema = v.object({
  ...v.pick(figureSchema, ["name", "unit", "better"]).entries,
  ...comparisonSchema.entries,
  /** The geometric mean of each side, or the median if either kept no samples. */
  base: v.number(),
  other: v.number(),
  /** The sides took turns in one run. */
  paired: v.boolean(),
  /** Whether a loss above the threshold was ruled out, shown, or neither. */
  outcome: v.picklist(["passed", "regressed", "undecided"]),
  /** Why the outcome is `undecided`. */
  reason: v.nullable(reason),
  /** On each side, where more runs would settle it. */
  runsNeeded: v.nullable(count),
});

/** One figure on two sides. A ratio above 1, and `faster`, mean better, whatever the unit. */
export type Row = v.InferOutput<typeof rowSchema>;
