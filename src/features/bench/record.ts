import * as v from "valibot";
import { failureSchema, workloadSchema } from "../../engines/schema.ts";
import { rooflineSchema } from "../../hardware/schema.ts";
import { comparisonSchema } from "../../measure/stats/comparison.ts";
import { figureSchema } from "../../measure/stats/figure.ts";
import { UNFINISHED } from "../../runs/run.ts";
import { commonHeader, judged, modelHeader, resultFields } from "../../runs/schema-parts.ts";
import { amount, count, positive, texts } from "../../system/schema.ts";

const status = v.picklist(["done", ...UNFINISHED]);

const load = v.object({
  users: positive,
  /** Over all runs. If one fails, all its requests count as failed. */
  requests: count,
  failed: count,
  /** Over the whole time of the requests, prompts included. */
  outputTokensPerSecond: amount,
  /** Of the prompts' tokens. */
  cachedShare: amount,
  firstTokenSeconds: v.object({ median: amount }),
  /** Of the drafted tokens; `null` if none was drafted. */
  acceptedShare: v.nullable(amount),
});

const benchResult = v.object({
  ...resultFields,
  /** `null` if the engine failed before one whole run. */
  pp: v.nullable(resultFields.pp),
  tg: v.nullable(resultFields.tg),
  /** A whole request against the first engine's; `null` for the first. */
  comparison: v.nullable(comparisonSchema),
  /** Generation against the limit that memory sets. Missing until the run is done, and in older runs. */
  roofline: v.optional(rooflineSchema),
  /** Missing for random tokens. */
  load: v.optional(load),
  failure: v.nullable(failureSchema),
});
export type BenchResult = v.InferOutput<typeof benchResult>;

export const benchRun = v.object({
  ...modelHeader,
  ...judged,
  kind: v.literal("bench"),
  status,
  workload: workloadSchema,
  results: v.array(benchResult),
});
export type BenchRun = v.InferOutput<typeof benchRun>;

const commandResult = v.object({
  /** With each key and token hidden. */
  argv: texts,
  /** `wall time`, `peak memory` where it is known, and each metric. Empty before one whole run. */
  figures: v.array(figureSchema),
});
export type CommandResult = v.InferOutput<typeof commandResult>;

export const commandsRun = v.object({
  ...commonHeader,
  ...judged,
  kind: v.literal("commands"),
  status,
  /** The paired rows hold each of the others against the first. */
  results: v.array(commandResult),
});
/** What `bench --command` stores. The programs' output is not kept. */
export type CommandsRun = v.InferOutput<typeof commandsRun>;
