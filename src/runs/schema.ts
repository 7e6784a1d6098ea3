/** Checks a stored run. `schema/run.v1.json` is made from this, by `npm run schema`. */
import * as v from "valibot";
import type { EmbeddedOptions } from "../engines/embedded/options.ts";
import { INSTRUMENTS } from "../engines/engine.ts";
import { SETTING_NAMES } from "../engines/settings.ts";
import { CACHE_TYPES } from "../model/model.ts";
import {
  ALTERNATIVE_REASONS,
  MODES,
  STAGES,
  TRIAL_STATUSES,
  type Trial,
} from "../features/tune/search/problem.ts";
import { doctorRun } from "../features/doctor/record.ts";
import { labRun } from "../features/lab/record.ts";
import { microbenchRun } from "../features/microbench/record.ts";
import { mixRun } from "../features/mix/record.ts";
import { profileRun } from "../features/profile/record.ts";
import { roofline } from "./roofline-schema.ts";
import { type Run, UNFINISHED } from "./run.ts";
import type { Finalist } from "../features/tune/record.ts";
import * as part from "./schema-parts.ts";
import { type Schema, count, maybeNumber, texts } from "../system/schema.ts";
import {
  engineSchema,
  settingsSchema,
  pinsSchema,
  workloadSchema,
  failureSchema,
} from "../engines/schema.ts";

const header = {
  ...part.commonHeader,
  model: part.model,
  engines: v.array(engineSchema),
  rpc: texts,
} satisfies v.ObjectEntries;

const result = {
  engine: v.string(),
  settings: settingsSchema,
  measuredBy: v.picklist(INSTRUMENTS),
  pp: part.summary,
  tg: part.summary,
} satisfies v.ObjectEntries;

const finalist: Schema<Finalist> = v.object({
  ...result,
  automatic: v.boolean(),
  timed: workloadSchema,
  firstTokenSeconds: v.nullable(v.number()),
  loadSeconds: v.number(),
  memory: v.optional(
    v.array(
      v.object({
        name: v.string(),
        freeBytes: maybeNumber,
        weightsBytes: v.number(),
        cacheBytes: v.number(),
        computeBytes: v.number(),
      }),
    ),
  ),
});

const trial: Schema<Trial> = v.object({
  stage: v.picklist(STAGES),
  engine: v.string(),
  settings: settingsSchema,
  changed: v.array(v.picklist(SETTING_NAMES)),
  status: v.picklist(TRIAL_STATUSES),
  pp: maybeNumber,
  tg: maybeNumber,
  ratio: maybeNumber,
  against: v.nullable(v.object({ pp: v.number(), tg: v.number() })),
  chosen: v.boolean(),
  failure: v.nullable(failureSchema),
});

const embeddedOptions: Schema<EmbeddedOptions> = v.object({
  getLlama: v.object({}),
  loadModel: v.object({
    gpuLayers: v.union([count, v.object({ fitContext: v.object({ contextSize: count }) })]),
  }),
  createContext: v.object({ contextSize: count }),
});

const tuneHeader = {
  ...header,
  kind: v.literal("tune"),
  command: v.nullable(v.object({ argv: texts, directory: v.string(), slotCtx: count })),
  environment: v.record(v.pipe(v.string(), v.regex(/^\w+$/)), v.string()),
  ownPrompt: v.boolean(),
  workload: workloadSchema,
  goal: v.object({
    mode: v.picklist(MODES),
    minKv: v.picklist(CACHE_TYPES),
    marginBytes: v.number(),
    verify: v.picklist(["load", "full"]),
    pins: pinsSchema,
    weights: v.nullable(v.object({ pp: v.number(), tg: v.number() })),
  }),
  seed: v.number(),
  trials: v.array(trial),
} satisfies v.ObjectEntries;

export const runSchema: Schema<Run> = v.variant("kind", [
  v.object({
    ...header,
    ...part.judged,
    kind: v.literal("bench"),
    status: v.picklist(["done", ...UNFINISHED]),
    workload: workloadSchema,
    results: v.array(
      v.object({
        ...result,
        pp: v.nullable(part.summary),
        tg: v.nullable(part.summary),
        comparison: v.nullable(part.comparison),
        roofline: v.optional(roofline),
        failure: v.nullable(failureSchema),
      }),
    ),
  }),
  v.object({
    ...part.commonHeader,
    ...part.judged,
    kind: v.literal("commands"),
    status: v.picklist(["done", ...UNFINISHED]),
    results: v.array(v.object({ argv: texts, figures: v.array(part.figure) })),
  }),
  v.variant("status", [
    v.object({
      ...tuneHeader,
      status: v.literal("done"),
      winner: finalist,
      baseline: v.nullable(finalist),
      runnersUp: v.array(finalist),
      gain: v.nullable(part.comparison),
      standard: v.nullable(v.object({ ...result, workload: workloadSchema })),
      alternatives: v.array(
        v.object({
          reason: v.picklist(ALTERNATIVE_REASONS),
          engine: v.string(),
          settings: settingsSchema,
          ratio: v.number(),
          serverCommand: texts,
        }),
      ),
      serverCommand: texts,
      changes: v.array(v.object({ from: texts, to: texts })),
      verified: v.picklist(["no", "load", "full"]),
      embeddedOptions: v.nullable(embeddedOptions),
      roofline: v.optional(roofline),
      seconds: v.object({ search: v.number(), confirm: v.number(), engine: v.number() }),
    }),
    v.object({
      ...tuneHeader,
      status: v.picklist(UNFINISHED),
      journal: v.record(v.string(), v.unknown()),
    }),
  ]),
  v.object({
    ...header,
    kind: v.literal("run"),
    status: v.literal("done"),
    engine: v.string(),
    settings: v.nullable(settingsSchema),
    ctx: count,
    promptTokens: count,
    genTokens: count,
    pp: maybeNumber,
    tg: maybeNumber,
    loadSeconds: v.number(),
  }),
  profileRun,
  mixRun,
  doctorRun,
  microbenchRun,
  labRun,
]);

/** The first way in which `value` is not a run, or `null`. Unknown fields are allowed. */
export function runProblem(value: unknown): string | null {
  const [issue] = v.safeParse(runSchema, value, { abortEarly: true }).issues ?? [];
  if (issue) return `${v.getDotPath(issue) ?? "The document"}: ${issue.message}`;
  return lacksBaseline(value as Run)
    ? "against: It has a baseline's figures, and names none"
    : null;
}

function lacksBaseline(run: Run): boolean {
  if (run.kind !== "bench" && run.kind !== "commands" && run.kind !== "microbench") return false;
  const held = run.kind === "microbench" && run.benchmarks.some((one) => one.baseSamples?.length);
  return !run.against && (held || (run.rows ?? []).some(({ paired }) => !paired));
}
