/** What `tune` stores. A later release may add stages and reasons, and a reader shows them as they are. */
import * as v from "valibot";
import { embeddedOptionsSchema } from "../../engines/embedded/schema.ts";
import {
  draftingSchema,
  failureSchema,
  handoverSchema,
  memorySchema,
  pinsSchema,
  settingNameSchema,
  settingsSchema,
  workloadSchema,
} from "../../engines/schema.ts";
import { rooflineSchema } from "../../hardware/schema.ts";
import { loadSummarySchema } from "../../measure/load/summary.ts";
import { divergenceSchema } from "../../measure/quality/divergence.ts";
import { comparisonSchema } from "../../measure/stats/comparison.ts";
import { CACHE_TYPES } from "../../model/model.ts";
import type { Written } from "../../report/shell.ts";
import { UNFINISHED } from "../../runs/run.ts";
import { modelHeader, resultFields } from "../../runs/schema-parts.ts";
import { count, maybeNumber, texts } from "../../system/schema.ts";
import { modelSummarySchema } from "../../model/schema.ts";

export const MODES = ["quick", "thorough"] as const;

const speeds = v.object({ pp: v.number(), tg: v.number() });

const goal = v.object({
  mode: v.picklist(MODES),
  /** The smallest cache type that may win. */
  minKv: v.picklist(CACHE_TYPES),
  /** The most KL divergence that it may cost. Missing in older runs, which did not measure that. */
  maxKld: v.optional(v.number()),
  marginBytes: v.number(),
  /** `full` also fills the whole context before the winner is named. */
  verify: v.picklist(["load", "full"]),
  /** Settings that keep these values in the baseline and in every trial. */
  pins: pinsSchema,
  /** Of the logarithms of the two speeds, in place of a request's time. They sum to 1. */
  weights: v.nullable(speeds),
});
export type StoredGoal = v.InferOutput<typeof goal>;

const trial = v.object({
  stage: v.string(),
  engine: v.string(),
  settings: settingsSchema,
  /** How it differs from the setting that it ran against. */
  changed: v.array(settingNameSchema),
  status: v.picklist(["running", "ok", "out-of-memory", "cut-off", "failed", "skipped"]),
  /** From short probes, and `null` for a phase that the change cannot affect. */
  pp: maybeNumber,
  tg: maybeNumber,
  /** The speed of a whole request against that other setting: an estimate, not a proof. */
  ratio: maybeNumber,
  /** That other setting's speeds in the same probes. */
  against: v.nullable(speeds),
  /** The search went on from this setting. */
  chosen: v.boolean(),
  failure: v.nullable(failureSchema),
  /** The tokens in the cache during its probes. Missing where it ran the workload, and in older runs. */
  depth: v.optional(count),
});
export type Trial = v.InferOutput<typeof trial>;

const finalist = v.object({
  ...resultFields,
  /** The engine was left to choose, and `settings` describes its choice. */
  automatic: v.boolean(),
  /** What each confirming run timed: the workload or, where that is slow, the start of each phase. */
  timed: workloadSchema,
  /** The time to the first token of the workload's prompt, at the median speed; `null` if timed at another depth. */
  firstTokenSeconds: maybeNumber,
  /** The longest start among those runs. */
  loadSeconds: v.number(),
  /** What its users saw in those runs, where the workload has a load. */
  load: v.optional(loadSummarySchema),
  /** On each device and in RAM; missing if the engine did not say. */
  memory: v.optional(v.array(memorySchema)),
});
export type Finalist = v.InferOutput<typeof finalist>;

const cacheType = v.picklist(CACHE_TYPES);

/** What a cache that is smaller than the baseline's loses, and how that stands to `goal.maxKld`. */
const cacheLoss = v.variant("verdict", [
  v.object({
    verdict: v.picklist(["within", "over", "unclear"]),
    against: v.object({ ctk: cacheType, ctv: cacheType }),
    ...divergenceSchema.entries,
  }),
  v.object({ verdict: v.literal("unmeasured"), cause: v.string() }),
]);
export type CacheLoss = v.InferOutput<typeof cacheLoss>;

/** One engine's best in a race of engines. */
const side = {
  engine: v.string(),
  settings: settingsSchema,
  model: modelSummarySchema,
  serverCommand: texts,
  handover: v.optional(handoverSchema),
} satisfies v.ObjectEntries;

const switching = v.object({
  /** On the baseline's engine. Its gain is over the baseline, which it is unless `changed`. */
  stay: v.object({ ...side, changed: v.boolean(), gain: v.nullable(comparisonSchema) }),
  /** On another engine. Its gain is over `stay`. */
  move: v.object({ ...side, gain: comparisonSchema }),
});

const alternative = v.object({
  /** Why it did not win: `unproven`, `outside-limits`, `slower-on-a-kind`, `smaller-cache`, `below-min-kv`, `over-max-kld`, `loss-unknown` or `tighter-margin`. */
  reason: v.string(),
  engine: v.string(),
  settings: settingsSchema,
  /** Against the winner. An estimate, not a proof. */
  ratio: v.number(),
  serverCommand: texts,
  handover: v.optional(handoverSchema),
  /** The kinds of text on which it is proven over 5% slower. */
  slowerOn: v.optional(texts),
  loss: v.optional(cacheLoss),
});
export type TuneAlternative = v.InferOutput<typeof alternative>;

const kindGain = v.object({
  kind: v.string(),
  ...comparisonSchema.entries,
  /** The share of drafted tokens that stood; `null` if none was drafted. */
  accepted: maybeNumber,
});
export type KindGain = v.InferOutput<typeof kindGain>;

/** Worked out from the replies, and never run. */
const draftingForecast = v.object({
  drafting: draftingSchema,
  ratio: v.number(),
  gains: v.array(v.object({ kind: v.string(), ratio: v.number() })),
  /** The ratio of each request that it rests on. */
  replies: v.optional(v.array(v.number())),
});
export type DraftingForecast = v.InferOutput<typeof draftingForecast>;

const header = v.object({
  ...modelHeader,
  kind: v.literal("tune"),
  /** The user's own llama-server command, as the baseline. */
  command: v.nullable(
    v.object({
      /** With each key and token hidden. */
      argv: texts,
      /** Where its relative paths start. */
      directory: v.string(),
      /** The part of the context that one request can use. */
      slotCtx: count,
      /** Missing in older runs. */
      slots: v.optional(count),
    }),
  ),
  /** Variables that the engine read in the trials, and that the answer needs too. */
  environment: v.record(v.pipe(v.string(), v.regex(/^\w+$/)), v.string()),
  /** The prompt was the user's own text, which is not kept. */
  ownPrompt: v.boolean(),
  workload: workloadSchema,
  /** The user gave the workload's context. */
  askedCtx: v.optional(v.boolean()),
  goal,
  seed: v.number(),
  trials: v.array(trial),
});
export type TuneHeader = v.InferOutput<typeof header>;

const finished = v.object({
  ...header.entries,
  status: v.literal("done"),
  winner: finalist,
  /** The engine's defaults; `null` if they do not load. */
  baseline: v.nullable(finalist),
  /** Finalists that were confirmed and lost. */
  runnersUp: v.array(finalist),
  /** Over the baseline: the winner's or, when the baseline won, its best challenger's. */
  gain: v.nullable(comparisonSchema),
  /** The same for each kind of text. Empty for random tokens, and missing in older runs. */
  gains: v.optional(v.array(kindGain)),
  /** Only if the winner's cache is smaller than the baseline's. It is `within`, unless nothing else fits. */
  loss: v.optional(cacheLoss),
  /** Where the engine cannot run the drafter that would gain. */
  forecast: v.optional(draftingForecast),
  /** The winner, without a drafter, on pp512 and tg128, repeated in one process as llama-bench does. */
  standard: v.nullable(v.object({ ...resultFields, workload: workloadSchema })),
  alternatives: v.array(alternative),
  /** Where it is stored, each key and token in it is hidden. */
  serverCommand: texts,
  /** How to apply the winner, where its engine is not llama.cpp. */
  handover: v.optional(handoverSchema),
  /** Where engines of different makes were raced. The run's `model` is then the winner's. */
  switching: v.optional(switching),
  /** How that differs from the user's command, if there was one. */
  changes: v.array(v.object({ from: texts, to: texts })),
  /** How far `serverCommand` itself was tried: loaded at the full context, or that filled too. */
  verified: v.picklist(["no", "load", "full"]),
  /** It also held this many requests of this many tokens at once. */
  peak: v.optional(v.object({ users: count, length: count })),
  /** node-llama-cpp's options, when the embedded engine won. */
  embeddedOptions: v.nullable(embeddedOptionsSchema),
  /** The winner's generation against the limit that memory sets. Missing in older runs. */
  roofline: v.optional(rooflineSchema),
  /** Where the budget cut the work short: an estimate of one that holds the whole proof. */
  budgetForProofSeconds: v.optional(v.number()),
  /** Of the command that finished the run. `engine` is the part of the other two spent in one. */
  seconds: v.object({ search: v.number(), confirm: v.number(), engine: v.number() }),
});
export type TuneRun = v.InferOutput<typeof finished> & { source?: CommandSource };

/** How the user keeps the command. It is in `tune`'s result, and is never stored, since it may quote a key. */
export interface CommandSource {
  /** The folder that the text changes to, and that the command needs. */
  directory: string | null;
  /** The words that were written with variables. */
  written: Written[];
  /** The config, unit or script. */
  path: string | null;
  /** Of that file: empty if it can stay as it is, and `null` if the winner cannot be written there. */
  diff: string | null;
}

const unfinished = v.object({
  ...header.entries,
  status: v.picklist(UNFINISHED),
  /** The measurements so far, from which the same command resumes. Its shape may change. */
  journal: v.record(v.string(), v.unknown()),
});
export type UnfinishedTune = v.InferOutput<typeof unfinished>;

export const tuneRun = v.variant("status", [finished, unfinished]);
