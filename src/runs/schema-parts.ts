/** The fields that several kinds of run share. */
import * as v from "valibot";
import { engineSchema } from "../engines/schema.ts";
import { hardwareSchema } from "../hardware/schema.ts";
import { driftSchema } from "../measure/stats/drift.ts";
import { figureSchema } from "../measure/stats/figure.ts";
import { rowSchema } from "../measure/stats/row.ts";
import { storedModelSchema } from "../model/schema.ts";
import { maybeText, type Schema, warningSchema } from "../system/schema.ts";
import { type Difference, type Side, TOPICS } from "./gate/judgement.ts";
import { FORMAT } from "./run.ts";

export { hardwareSchema as hardware } from "../hardware/schema.ts";
export { comparisonSchema as comparison } from "../measure/stats/comparison.ts";
export { driftSchema as drift } from "../measure/stats/drift.ts";
export { figureSchema as figure } from "../measure/stats/figure.ts";
export { rowSchema as row } from "../measure/stats/row.ts";
export { summarySchema as summary } from "../measure/stats/summary.ts";
export { storedModelSchema as model } from "../model/schema.ts";
export { warningSchema as warning } from "../system/schema.ts";

export const difference: Schema<Difference> = v.object({
  topic: v.picklist(TOPICS),
  name: v.string(),
  base: v.string(),
  other: v.string(),
});

export const side: Schema<Side> = v.object({
  name: v.string(),
  id: v.string(),
  createdAt: maybeText,
});

export const commonHeader = {
  format: v.literal(FORMAT),
  // It names the run's file.
  id: v.pipe(v.string(), v.regex(/^[\w-]+$/)),
  createdAt: v.string(),
  llamatach: v.string(),
  hardware: hardwareSchema,
  warnings: v.array(warningSchema),
} satisfies v.ObjectEntries;

export const studyHeader = {
  ...commonHeader,
  status: v.literal("done"),
  subject: v.string(),
  model: v.nullable(storedModelSchema),
  engines: v.array(engineSchema),
} satisfies v.ObjectEntries;

export const judged = {
  rows: v.optional(v.array(rowSchema)),
  differences: v.optional(v.array(difference)),
  drift: v.optional(v.array(driftSchema)),
  gate: v.nullish(v.object({ threshold: v.number(), strict: v.boolean(), passed: v.boolean() })),
  reference: v.optional(v.array(figureSchema)),
  against: v.nullish(side),
  savedAs: v.nullish(v.string()),
} satisfies v.ObjectEntries;
