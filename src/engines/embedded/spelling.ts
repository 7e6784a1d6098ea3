/** How node-llama-cpp spells each setting that it has. */
import type { Launch } from "../engine.ts";
import { SETTING_NAMES, type SettingName, type Settings } from "../settings.ts";
import type { EmbeddedOptions } from "./schema.ts";

type Spelled = { [Call in keyof EmbeddedOptions]?: Partial<EmbeddedOptions[Call]> };

const TYPE_NAMES = { q8_0: "Q8_0", q4_0: "Q4_0" } as const;

/** `false` where a value needs no option. */
const SPELLINGS: { [Name in SettingName]?: (settings: Settings) => Spelled | false } = {
  ngl: (s) => ({ loadModel: { gpuLayers: s.ngl } }),
  cpuOnly: (s) => s.cpuOnly && { getLlama: { gpu: false } },
  // With layers on a GPU, node-llama-cpp turns mmap off when it expects that to save memory.
  mmap: (s) => (s.ngl > 0 || !s.mmap) && { loadModel: { useMmap: s.mmap } },
  // It has one batch size, which is llama.cpp's micro-batch.
  ubatch: (s) => ({ createContext: { batchSize: s.ubatch } }),
  fa: (s) => ({ createContext: { flashAttention: s.fa } }),
  threads: (s) => ({ getLlama: { maxThreads: s.threads }, createContext: { threads: s.threads } }),
  ctk: (s) =>
    s.ctk !== "f16" && { createContext: { experimentalKvCacheKeyType: TYPE_NAMES[s.ctk] } },
  ctv: (s) =>
    s.ctv !== "f16" && { createContext: { experimentalKvCacheValueType: TYPE_NAMES[s.ctv] } },
};

export const EMBEDDED_SETTINGS: SettingName[] = SETTING_NAMES.filter((name) => name in SPELLINGS);

/** The worker runs on these very options, so what is printed is what was measured. */
export function embeddedOptions({
  settings,
  automatic,
  ctx,
  marginBytes,
}: Launch): EmbeddedOptions {
  const options: EmbeddedOptions = {
    // Its own margin is 8% of the device, and the baseline must keep the same one as the winner.
    getLlama: automatic && settings.ngl > 0 ? { vramPadding: marginBytes } : {},
    loadModel: { gpuLayers: { fitContext: { contextSize: ctx } } },
    createContext: { contextSize: ctx },
  };
  for (const spell of automatic ? [] : Object.values(SPELLINGS)) {
    const { getLlama, loadModel, createContext } = spell(settings) || {};
    Object.assign(options.getLlama, getLlama);
    Object.assign(options.loadModel, loadModel);
    Object.assign(options.createContext, createContext);
  }
  return options;
}
