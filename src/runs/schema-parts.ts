/** The fields that several kinds of run share. */
import * as v from "valibot";
import { engineSchema, settingsSchema, textSchema } from "../engines/schema.ts";
import { hardwareSchema } from "../hardware/schema.ts";
import { driftSchema } from "../measure/stats/drift.ts";
import { figureSchema } from "../measure/stats/figure.ts";
import { rowSchema } from "../measure/stats/row.ts";
import { summarySchema } from "../measure/stats/summary.ts";
import { storedModelSchema } from "../model/schema.ts";
import { positive, texts, warningSchema } from "../system/schema.ts";
import { differenceSchema, gateSchema, sideSchema } from "./gate/judgement.ts";
import { FORMAT } from "./run.ts";

export const commonHeader = {
  format: v.literal(FORMAT),
  // It names the run's file.
  id: v.pipe(v.string(), v.regex(/^[\w-]+$/)),
  /** ISO 8601, in UTC. */
  createdAt: v.string(),
  /** The version of llamatach that made it. */
  llamatach: v.string(),
  hardware: hardwareSchema,
  warnings: v.array(warningSchema),
} satisfies v.ObjectEntries;

export const modelHeader = {
  ...commonHeader,
  /** A finished tune adds the hashes, unless told not to or out of time. */
  model: storedModelSchema,
  engines: v.array(engineSchema),
  /** `HOST:PORT` of each RPC server. */
  rpc: texts,
} satisfies v.ObjectEntries;

/** One engine with one setting, timed. Speeds are tokens per second. */
export const resultFields = {
  /** The `id` of one of the run's engines. */
  engine: v.string(),
  settings: settingsSchema,
  /** The program whose clock gave the speeds, such as `llama-server`, `llama-bench` or `embedded`. */
  measuredBy: v.string(),
  pp: summarySchema,
  tg: summarySchema,
} satisfies v.ObjectEntries;

export const studyHeader = {
  ...commonHeader,
  status: v.literal("done"),
  subject: v.string(),
  model: v.nullable(storedModelSchema),
  engines: v.array(engineSchema),
} satisfies v.ObjectEntries;

/** What a finished run adds when it compares, gates or saves a baseline. */
export const judged = {
  rows: v.optional(v.array(rowSchema)),
  differences: v.optional(v.array(differenceSchema)),
  drift: v.optional(v.array(driftSchema)),
  gate: v.nullish(gateSchema),
  /** The machine's own speed on fixed work, timed between the rounds. Empty without a baseline. */
  reference: v.optional(v.array(figureSchema)),
  /** The baseline of the rows that are not paired. */
  against: v.nullish(sideSchema),
  /** The baseline that this run became. */
  savedAs: v.nullish(v.string()),
} satisfies v.ObjectEntries;

export const timedTextSchema = v.object({
  ...v.omit(textSchema, ["path"]).entries,
  /** Of a tune's confirmation, in which each round answers other prompts, and none those of `bench`. */
  rounds: v.optional(positive),
});
export type TimedText = v.InferOutput<typeof timedTextSchema>;
