import type { InferOutput } from "valibot";
import type { modelSummarySchema, taskSchema } from "./schema.ts";

/** What a run records of a model, and `info` prints. */
export type ModelSummary = InferOutput<typeof modelSummarySchema>;

/** What a model or a server does in place of generating text. */
export type ModelTask = InferOutput<typeof taskSchema>;

export interface Shard {
  path: string;
  sizeBytes: number;
  modifiedMs: number;
}

export interface Tensor {
  name: string;
  /** ggml's name in lower case, such as `q4_k`. */
  type: string;
  /** Innermost first, as in ggml. */
  shape: number[];
  sizeBytes: number;
}

/** Long arrays, such as a vocabulary, are skipped and leave only their length. */
export type MetadataValue = number | string | boolean | (number | boolean)[] | { length: number };

export interface Model {
  summary: ModelSummary;
  shards: Shard[];
  metadata: ReadonlyMap<string, MetadataValue>;
  /** Of all shards. */
  tensors: Tensor[];
}

export const CACHE_TYPES = ["f16", "q8_0", "q4_0"] as const;
export type CacheType = (typeof CACHE_TYPES)[number];

/** What decides where a model's bytes go. Names follow llama.cpp's flags. */
export interface MemoryPlan {
  ctx: number;
  fa: boolean;
  ctk: CacheType;
  ctv: CacheType;
  ubatch: number;
  /** `layers + 1` offloads everything. */
  ngl: number;
  /** The experts of the first this many layers stay on the CPU. */
  ncmoe: number;
  /** The same for a dense feed-forward block. */
  ncffn?: number | null | undefined;
  /** As `--override-tensor`. They beat the two above. */
  overrides?: string | null | undefined;
  /** What `overrides` calls each device, in the order of `split`. */
  buffers?: readonly (string | null)[] | undefined;
  /** If this is off, all of the cache is on the host. */
  kvOffload?: boolean | null | undefined;
  /** Unless this is off, the first device computes a prompt with the weights that the host holds. */
  opOffload?: boolean | null | undefined;
  /** One weight per device, as `--tensor-split`; empty when there is no device. */
  split: readonly number[];
  /** Recent builds offload the output layer first; older ones only with the last of `ngl`. */
  outputFirst: boolean;
  /** The server's parallel slots, which share `ctx`; each has a recurrent state and a window. */
  slots: number;
  /** Each slot has an equal part of `ctx` to itself. */
  splitCache?: boolean;
  /** A sliding window's layers keep every token. */
  swaFull?: boolean | null | undefined;
  /** Older builds, such as 6999, keep a V cache for latent attention too. */
  latentValues?: boolean;
  /** llama-server v0.4.0 keeps room for the logits of its slots' drafts, not of a micro-batch. */
  fewLogits?: boolean;
  /** The most tokens that any drafter guesses at once. */
  longestDraft?: number;
  /** As v0.4.0: flash attention's masks are f16, and layers for multi-token prediction have a cache. */
  recentBuffers?: boolean;
  /**
   * On CUDA, ROCm and Metal, v0.4.0's flash attention copies a layer's quantised cache to f16. This
   * follows its source, and is not measured.
   */
  unpacksCache?: boolean;
  /** With a trained drafter: its longest draft, and whether it is the file's own MTP heads. */
  drafts?: { length: number; ownHeads: boolean } | undefined;
}

export interface MemoryUse {
  weightsBytes: number;
  /** Attention cache and recurrent state. */
  cacheBytes: number;
  /** On the host, with the output buffer. */
  computeBytes: number;
}

export interface MemoryLayout {
  host: MemoryUse;
  /** In the order of `MemoryPlan.split`. */
  devices: MemoryUse[];
}

export function emptyUse(): MemoryUse {
  return { weightsBytes: 0, cacheBytes: 0, computeBytes: 0 };
}

export function totalBytes(use: MemoryUse): number {
  return use.weightsBytes + use.cacheBytes + use.computeBytes;
}
