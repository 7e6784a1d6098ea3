import * as v from "valibot";
import {
  ENGINE_KINDS,
  type EngineFacts,
  FAILURE_KINDS,
  type Failure,
  type Workload,
} from "./engine.ts";
import { SETTING_NAMES, type Settings, SPLIT_MODES } from "./settings.ts";
import { CACHE_TYPES } from "../model/model.ts";
import { type Schema, count, positive, maybeNumber, maybeText, texts } from "../system/schema.ts";

export const engineSchema: Schema<EngineFacts> = v.object({
  id: v.string(),
  kind: v.picklist(ENGINE_KINDS),
  version: maybeText,
  commit: maybeText,
  server: maybeText,
  devices: v.nullable(
    v.array(
      v.object({
        name: v.string(),
        description: v.string(),
        memoryBytes: maybeNumber,
        freeBytes: maybeNumber,
      }),
    ),
  ),
  simd: v.nullable(texts),
  unusedSimd: v.nullable(texts),
  debugBuild: v.boolean(),
  settings: v.array(v.picklist(SETTING_NAMES)),
});

export const settingFields = {
  ngl: count,
  ncmoe: count,
  cpuOnly: v.boolean(),
  split: v.nullable(v.array(v.pipe(v.number(), v.minValue(0)))),
  splitMode: v.picklist(SPLIT_MODES),
  mmap: v.boolean(),
  fa: v.boolean(),
  ctk: v.picklist(CACHE_TYPES),
  ctv: v.picklist(CACHE_TYPES),
  batch: positive,
  ubatch: positive,
  threads: positive,
  threadsBatch: positive,
  fmoe: v.nullable(v.boolean()),
  rtr: v.nullable(v.boolean()),
  amb: v.nullable(count),
} satisfies v.ObjectEntries;

export const settingsSchema: Schema<Settings> = v.object(settingFields);

export const pinsSchema: Schema<Partial<Settings>> = v.partial(v.object(settingFields));

export const workloadSchema: Schema<Workload> = v.object({
  promptTokens: positive,
  genTokens: positive,
  depth: count,
  ctx: positive,
});

export const failureSchema: Schema<Failure> = v.object({
  kind: v.picklist(FAILURE_KINDS),
  message: v.string(),
  device: maybeText,
  buffer: v.nullable(v.picklist(["weights", "cache", "compute"])),
});
