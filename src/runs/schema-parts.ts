/** Checks for the values that runs share. Each is tied to its type, so neither drifts alone. */
import * as v from "valibot";
import type { Warning } from "../system/events.ts";
import type { Hardware } from "../hardware/hardware.ts";
import { type Comparison, VERDICTS } from "../measure/stats/comparison.ts";
import type { Drift } from "../measure/stats/drift.ts";
import { DIRECTIONS, type Figure } from "../measure/stats/figure.ts";
import { OUTCOMES, REASONS, type Row } from "../measure/stats/row.ts";
import type { Summary } from "../measure/stats/summary.ts";
import { type Difference, type Side, TOPICS } from "./gate/judgement.ts";
import { FORMAT, type RunHeader } from "./run.ts";
import {
  type Schema,
  count,
  positive,
  amount,
  maybeNumber,
  maybeText,
  texts,
} from "../system/schema.ts";
import { engineSchema } from "../engines/schema.ts";

export const speed: Schema<number> = v.pipe(v.number(), v.gtValue(0));

export const warning: Schema<Warning> = v.object({ id: v.string(), message: v.string() });

export const hardware: Schema<Hardware> = v.object({
  system: v.object({ platform: v.string(), release: v.string(), target: v.optional(v.string()) }),
  cpu: v.object({
    name: maybeText,
    arch: v.string(),
    physicalCores: maybeNumber,
    logicalCpus: count,
    coreKinds: v.array(v.object({ name: v.string(), cores: count, threads: count })),
    usableThreads: positive,
    limitedBy: v.nullable(v.picklist(["affinity", "cgroup"])),
    simd: v.nullable(texts),
    numaNodes: maybeNumber,
  }),
  memory: v.object({
    totalBytes: v.number(),
    availableBytes: maybeNumber,
    limitBytes: maybeNumber,
  }),
  gpus: v.array(
    v.object({
      name: v.string(),
      vendor: v.picklist(["nvidia", "amd", "apple", "intel", "other"]),
      memoryBytes: maybeNumber,
      freeBytes: maybeNumber,
      unified: v.boolean(),
      driver: maybeText,
      runtime: maybeText,
      cores: maybeNumber,
    }),
  ),
});

export const model: Schema<RunHeader["model"]> = v.object({
  sha256: v.optional(v.string()),
  shardSha256: v.optional(texts),
  name: v.string(),
  path: v.string(),
  source: v.picklist(["file", "ollama", "lmstudio", "hub", "demo", "random"]),
  architecture: v.string(),
  quant: v.string(),
  sizeBytes: v.number(),
  shards: positive,
  parameters: v.number(),
  layers: count,
  experts: count,
  activeExperts: count,
  vocabulary: maybeNumber,
  contextLimit: maybeNumber,
  bytesPerToken: v.number(),
  tensorTypes: v.array(v.object({ type: v.string(), tensors: count, sizeBytes: v.number() })),
});

const interval = { low: maybeNumber, high: maybeNumber } satisfies v.ObjectEntries;

const summaryFields = {
  median: amount,
  variance: v.nullable(amount),
  ...interval,
  samples: v.array(amount),
} satisfies v.ObjectEntries;

const comparisonFields = {
  ratio: amount,
  ...interval,
  verdict: v.picklist(VERDICTS),
} satisfies v.ObjectEntries;

const quantity = {
  name: v.string(),
  unit: maybeText,
  better: v.picklist(DIRECTIONS),
} satisfies v.ObjectEntries;

export const summary: Schema<Summary> = v.object({
  ...summaryFields,
  median: speed,
  samples: v.array(speed),
});
export const comparison: Schema<Comparison> = v.object(comparisonFields);
export const figure: Schema<Figure> = v.object({ ...quantity, ...summaryFields });

export const row: Schema<Row> = v.object({
  ...quantity,
  ...comparisonFields,
  base: v.number(),
  other: v.number(),
  paired: v.boolean(),
  outcome: v.picklist(OUTCOMES),
  reason: v.nullable(v.picklist(REASONS)),
  runsNeeded: v.nullable(count),
});

export const difference: Schema<Difference> = v.object({
  topic: v.picklist(TOPICS),
  name: v.string(),
  base: v.string(),
  other: v.string(),
});

export const drift: Schema<Drift> = v.object({
  name: v.string(),
  ratio: v.number(),
  low: v.number(),
  high: v.number(),
  moved: v.boolean(),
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
  hardware: hardware,
  warnings: v.array(warning),
} satisfies v.ObjectEntries;

export const studyHeader = {
  ...commonHeader,
  status: v.literal("done"),
  subject: v.string(),
  model: v.nullable(model),
  engines: v.array(engineSchema),
} satisfies v.ObjectEntries;

export const judged = {
  rows: v.optional(v.array(row)),
  differences: v.optional(v.array(difference)),
  drift: v.optional(v.array(drift)),
  gate: v.nullish(v.object({ threshold: v.number(), strict: v.boolean(), passed: v.boolean() })),
  reference: v.optional(v.array(figure)),
  against: v.nullish(side),
  savedAs: v.nullish(v.string()),
} satisfies v.ObjectEntries;
