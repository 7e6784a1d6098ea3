import * as v from "valibot";
import { maybeText } from "../../system/schema.ts";
import { summaryFields } from "./summary.ts";

export const figureSchema = v.object({
  name: v.string(),
  /** Such as `tokens/s`, `seconds` or `bytes`; `null` for a user's own metric. */
  unit: maybeText,
  better: v.picklist(["higher", "lower"]),
  ...summaryFields,
});

/** Any positive quantity that was sampled, under the name by which two runs are matched. */
export interface Figure extends v.InferOutput<typeof figureSchema> {
  /** How many of the last samples were taken because the ones before showed a loss. */
  remeasured?: number;
}
export type Direction = Figure["better"];
