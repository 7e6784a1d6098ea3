import * as v from "valibot";
import { count } from "../../system/schema.ts";

const cacheType = v.exactOptional(v.picklist(["Q8_0", "Q4_0"]));

export const embeddedOptionsSchema = v.object({
  getLlama: v.object({
    gpu: v.exactOptional(v.literal(false)),
    maxThreads: v.exactOptional(count),
    vramPadding: v.exactOptional(v.number()),
  }),
  loadModel: v.object({
    gpuLayers: v.union([count, v.object({ fitContext: v.object({ contextSize: count }) })]),
    useMmap: v.exactOptional(v.boolean()),
  }),
  createContext: v.object({
    contextSize: count,
    batchSize: v.exactOptional(count),
    flashAttention: v.exactOptional(v.boolean()),
    threads: v.exactOptional(count),
    experimentalKvCacheKeyType: cacheType,
    experimentalKvCacheValueType: cacheType,
  }),
});

/** The arguments of node-llama-cpp's `getLlama`, `loadModel` and `createContext`. */
export type EmbeddedOptions = v.InferOutput<typeof embeddedOptionsSchema>;
