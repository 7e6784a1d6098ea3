import type { Launch } from "../engine.ts";

/** The arguments of node-llama-cpp's `getLlama`, `loadModel` and `createContext`. */
export interface EmbeddedOptions {
  getLlama: { gpu?: false; maxThreads?: number; vramPadding?: number };
  loadModel: { gpuLayers: number | { fitContext: { contextSize: number } }; useMmap?: boolean };
  createContext: {
    contextSize: number;
    batchSize?: number;
    flashAttention?: boolean;
    threads?: number;
    experimentalKvCacheKeyType?: "Q8_0" | "Q4_0";
    experimentalKvCacheValueType?: "Q8_0" | "Q4_0";
  };
}

const TYPE_NAMES = { q8_0: "Q8_0", q4_0: "Q4_0" } as const;

/** The worker runs on these very options, so what is printed is what was measured. */
export function embeddedOptions(launch: Launch): EmbeddedOptions {
  const { settings: s, automatic, ctx, marginBytes } = launch;
  if (automatic) {
    const gpuLayers = { fitContext: { contextSize: ctx } };
    // Its own margin is 8% of the device, and the baseline must keep the same one as the winner.
    const getLlama = s.ngl > 0 ? { vramPadding: marginBytes } : {};
    return { getLlama, loadModel: { gpuLayers }, createContext: { contextSize: ctx } };
  }
  return {
    getLlama: { ...(s.cpuOnly && { gpu: false }), maxThreads: s.threads },
    // With layers on a GPU, node-llama-cpp turns mmap off when it expects that to save memory.
    loadModel: { gpuLayers: s.ngl, ...((s.ngl > 0 || !s.mmap) && { useMmap: s.mmap }) },
    createContext: {
      contextSize: ctx,
      // node-llama-cpp has one batch size, and it is llama.cpp's micro-batch.
      batchSize: s.ubatch,
      flashAttention: s.fa,
      threads: s.threads,
      ...(s.ctk !== "f16" && { experimentalKvCacheKeyType: TYPE_NAMES[s.ctk] }),
      ...(s.ctv !== "f16" && { experimentalKvCacheValueType: TYPE_NAMES[s.ctv] }),
    },
  };
}
