/** A row for each setting. Each engine has a table of its own that spells them. */
import { CACHE_TYPES, type CacheType } from "../model/model.ts";
import type { Drafting } from "./drafting.ts";
import type { Setting, SplitMode, Values } from "./settings.ts";

export const SPLIT_MODES = ["layer", "row", "tensor"] as const;

/** Gives a row the type of its values. */
const row = <Value>(setting: Setting<Value>): Setting<Value> => setting;

/** The same for a row that is newer than the stored format. */
const added = <Value>(setting: Setting<Value>): Setting<Value> & { optional: true } => ({
  ...setting,
  optional: true,
});

const SWITCH: Values = { type: "switch" };
const CACHE: Values = { type: "choice", noun: "type", choices: CACHE_TYPES };
const LAYERS: Values = { type: "count", min: 0, max: 9999 };
const BATCH: Values = { type: "count", min: 1, max: 65_536, unit: "tokens" };
/** GGML_MAX_N_THREADS. */
export const MAX_THREADS = 512;
const THREADS: Values = { type: "count", min: 1, max: MAX_THREADS, automatic: true };

const PLACES = { affects: "both", reloads: true, memory: "placement" } as const;
const IK = "ik_llama.cpp";
/** `null` is as if the flag were left out. */
const LLAMA_CPP = { default: null, only: { engines: "llama.cpp", usual: null } } as const;
/** `null` leaves it to the server. */
const SERVER = {
  default: null,
  only: { engines: "llama-server", usual: null },
  affects: "both",
} as const;

export const TABLE = {
  /** Layers on the GPU. */
  ngl: row({
    names: ["ngl", "n-gpu-layers"],
    label: "GPU layers",
    help: "layers on the GPU (default: 99)",
    values: LAYERS,
    default: 0,
    ...PLACES,
  }),
  /** The experts of the first this many layers stay on the CPU. */
  ncmoe: row({
    names: ["n-cpu-moe", "ncmoe"],
    label: "Expert layers on the CPU",
    help: "keep the experts of this many layers on the CPU",
    values: LAYERS,
    default: 0,
    needs: "experts",
    ...PLACES,
  }),
  /** The dense feed-forward blocks of the first this many layers stay on the CPU. */
  ncffn: added<number | null>({
    names: ["n-cpu-ffn", "ncffn"],
    label: "Feed-forward layers on the CPU",
    help: "keep the feed-forward block of this many layers on the CPU",
    values: LAYERS,
    ...LLAMA_CPP,
    ...PLACES,
  }),
  /** They beat the two above. */
  overrides: added<string | null>({
    names: ["override-tensor", "ot"],
    label: "Tensors placed by name",
    help: "put tensors on a device, as PATTERN=CPU,PATTERN=CUDA1; or none",
    values: { type: "overrides" },
    ...LLAMA_CPP,
    ...PLACES,
  }),
  /** `null` is on. */
  kvOffload: added<boolean | null>({
    names: ["kv-offload", "kvo"],
    label: "Cache with its layer",
    help: "keep each layer's cache on its device (the default)",
    offHelp: "keep all of it in RAM",
    values: SWITCH,
    ...LLAMA_CPP,
    ...PLACES,
  }),
  /** Hides every device, since even at `ngl` 0 llama.cpp sends large batches to the GPU. */
  cpuOnly: row({
    names: ["cpu-only"],
    label: "GPUs hidden",
    help: "hide every GPU from the engine",
    values: SWITCH,
    default: false,
    ...PLACES,
  }),
  /** Each device's share of the layers; `null` follows their free memory. */
  split: row<number[] | null>({
    names: ["tensor-split", "ts"],
    label: "Share of each device",
    help: "each device's share of the layers, as 3,1",
    values: { type: "shares" },
    default: null,
    ...PLACES,
  }),
  splitMode: row<SplitMode>({
    names: ["split-mode", "sm"],
    label: "Sharing among devices",
    help: "layer, row or tensor (default: layer)",
    values: { type: "choice", noun: "mode", choices: SPLIT_MODES },
    default: "layer",
    ...PLACES,
  }),
  mmap: row({
    names: ["mmap"],
    label: "Mapped file",
    help: "map the model's file (the default)",
    offHelp: "read it into memory instead",
    values: SWITCH,
    default: true,
    affects: "both",
    reloads: true,
  }),
  /** Flash attention. */
  fa: row({
    names: ["fa", "flash-attn"],
    label: "Flash attention",
    help: "use flash attention (the default)",
    offHelp: "do not use it",
    values: SWITCH,
    default: true,
    affects: "both",
    memory: "buffers",
  }),
  ctk: row<CacheType>({
    names: ["ctk", "cache-type-k"],
    label: "K cache",
    help: "K cache: f16, q8_0 or q4_0 (default: f16)",
    values: CACHE,
    default: "f16",
    affects: "both",
    memory: "buffers",
  }),
  ctv: row<CacheType>({
    names: ["ctv", "cache-type-v"],
    label: "V cache",
    help: "V cache: f16, q8_0 or q4_0 (default: f16)",
    values: CACHE,
    default: "f16",
    affects: "both",
    memory: "buffers",
    follows: "ctk",
  }),
  batch: row({
    names: ["batch", "b", "batch-size"],
    shortFlag: "-b",
    label: "Batch",
    help: "batch size (default: 512)",
    values: BATCH,
    default: 2048,
    affects: "prompt",
    follows: "ubatch",
  }),
  ubatch: row({
    names: ["ubatch", "ub", "ubatch-size"],
    label: "Micro-batch",
    help: "micro-batch size (default: 512)",
    values: BATCH,
    default: 512,
    affects: "prompt",
    memory: "buffers",
  }),
  /** For generation. */
  threads: row({
    names: ["threads", "t"],
    shortFlag: "-t",
    label: "Generation threads",
    help: "threads; 0 is automatic (default: 0)",
    values: THREADS,
    default: 0,
    affects: "generation",
  }),
  /** For prompts. */
  threadsBatch: row({
    names: ["threads-batch", "tb"],
    label: "Prompt threads",
    help: "threads for prompts (default: as --threads)",
    values: THREADS,
    default: 0,
    affects: "prompt",
    follows: "threads",
  }),
  /** ik_llama.cpp's fused MoE; `null` on other engines and for dense models. */
  fmoe: row<boolean | null>({
    names: ["fmoe"],
    label: "Fused experts",
    help: "fuse the experts' operations (the default)",
    offHelp: "do not fuse them",
    values: SWITCH,
    default: null,
    only: { engines: IK, usual: true },
    needs: "experts",
    affects: "both",
    reloads: true,
    memory: "buffers",
    thorough: [true, false],
  }),
  /** ik_llama.cpp's repacking at load; `null` on other engines. */
  rtr: row<boolean | null>({
    names: ["rtr"],
    label: "Repacking",
    help: "repack the weights as they load",
    offHelp: "do not repack them (the default)",
    values: SWITCH,
    default: null,
    only: { engines: IK, usual: false },
    affects: "both",
    reloads: true,
  }),
  /** ik_llama.cpp's cap on the attention buffer in MiB, 0 for none; `null` on other engines. */
  amb: row<number | null>({
    names: ["amb", "amb-size"],
    label: "Attention buffer in MiB",
    help: "cap the attention buffer at this size; 0 is no cap",
    values: { type: "count", min: 0, max: 1_048_576, unit: "MiB" },
    default: null,
    only: { engines: IK, usual: 0 },
    affects: "prompt",
    reloads: true,
    memory: "buffers",
    thorough: [0, 256, 512],
  }),
  /** llama.cpp's reordering of weights for the CPU's kernels, which copies them out of the mapped file. */
  repack: added<boolean | null>({
    names: ["repack"],
    label: "Weights repacked",
    help: "repack the weights for this CPU (the default)",
    offHelp: "use them as they are in the file",
    values: SWITCH,
    default: null,
    only: { engines: "llama.cpp", usual: true },
    needs: "weights on the CPU",
    affects: "both",
    reloads: true,
    thorough: [true, false],
  }),
  opOffload: added<boolean | null>({
    names: ["op-offload"],
    label: "Prompts use the GPU throughout",
    help: "copy weights in RAM to the GPU for each prompt (the default)",
    offHelp: "compute with them on the CPU",
    values: SWITCH,
    default: null,
    only: { engines: "llama.cpp", usual: true },
    needs: "a device",
    affects: "prompt",
    memory: "buffers",
  }),
  numa: added<string | null>({
    names: ["numa"],
    label: "NUMA policy",
    help: "distribute, isolate or numactl (default: none)",
    values: { type: "choice", noun: "policy", choices: ["distribute", "isolate", "numactl"] },
    ...LLAMA_CPP,
    affects: "both",
    reloads: true,
  }),
  cpuMask: added<string | null>({
    names: ["cpu-mask"],
    label: "CPUs",
    help: "keep the threads on these CPUs, as a mask such as 0xfff",
    values: { type: "mask" },
    ...LLAMA_CPP,
    affects: "both",
  }),
  drafting: added<Drafting | null>({
    names: ["drafting"],
    label: "Drafting",
    help: "off, or drafters, as ngram-simple:match=4,length=15 (default: off)",
    values: { type: "drafting" },
    default: null,
    only: { engines: "llama.cpp", usual: [] },
    affects: "both",
    reloads: true,
    memory: "buffers",
  }),
  /** llama-server picks each token on the device, in place of copying the logits from it. */
  backendSampling: added<boolean | null>({
    names: ["backend-sampling", "bs"],
    label: "Sampling on the device",
    help: "sample on the GPU",
    offHelp: "sample on the CPU (the default)",
    values: SWITCH,
    default: null,
    only: { engines: "llama.cpp", usual: false },
    needs: "a device",
    affects: "generation",
    thorough: [false, true],
  }),
  slots: added<number | null>({
    names: ["slots", "np", "parallel"],
    label: "Slots",
    help: "requests that run at once (default: the most users)",
    values: { type: "count", min: 1, max: 256 },
    memory: "buffers",
    ...SERVER,
  }),
  unifiedCache: added<boolean | null>({
    names: ["kv-unified", "kvu"],
    label: "Slots share the context",
    help: "let the slots share one context",
    offHelp: "give each slot a part of its own",
    values: SWITCH,
    memory: "buffers",
    ...SERVER,
  }),
  /** The server's `-c`, where that is more than the run's context. */
  totalCtx: added<number | null>({
    names: ["total-ctx"],
    label: "Context of all slots",
    help: "context of all slots together (default: --ctx for each)",
    values: { type: "count", min: 16, max: 2 ** 30, unit: "tokens" },
    memory: "buffers",
    ...SERVER,
  }),
  slotSimilarity: added<number | null>({
    names: ["slot-similarity", "sps", "slot-prompt-similarity"],
    label: "Slot similarity",
    help: "share of a prompt that a slot must hold to be chosen for it",
    values: { type: "share" },
    ...SERVER,
  }),
  cacheRam: added<number | null>({
    names: ["cache-ram", "cram"],
    label: "Prompt cache in MiB",
    help: "RAM for conversations that have lost their slot; -1 is no limit",
    values: { type: "count", min: -1, max: 2 ** 24, unit: "MiB" },
    ...SERVER,
  }),
  cacheReuse: added<number | null>({
    names: ["cache-reuse"],
    label: "Cache reuse",
    help: "move cached runs of this many tokens or more, where text was removed",
    values: { type: "count", min: 0, max: 65_536, unit: "tokens" },
    ...SERVER,
  }),
  checkpoints: added<number | null>({
    names: ["ctx-checkpoints", "checkpoints"],
    label: "Checkpoints",
    help: "checkpoints for each slot, of a sliding-window or recurrent model",
    values: { type: "count", min: 0, max: 4096 },
    ...SERVER,
  }),
  swaFull: added<boolean | null>({
    names: ["swa-full"],
    label: "Whole cache for windows",
    help: "keep every token of a sliding window's layers",
    values: SWITCH,
    memory: "buffers",
    ...SERVER,
  }),
};
