import type { EngineFacts, EngineTraits } from "../../src/engines/engine.ts";
import type { BenchDialect } from "../../src/engines/llama/dialect.ts";
import type { SettingName, Settings } from "../../src/engines/settings.ts";

/** What tells one simulated engine from another. */
export interface Build {
  id: string;
  kind: EngineFacts["kind"];
  settings: SettingName[];
  listsDevices: boolean;
  traits: EngineTraits;
  defaults: Partial<Settings>;
}

const COMMON: SettingName[] = ["ngl", "mmap", "fa", "ctk", "ctv", "ubatch", "threads"];
const NATIVE: SettingName[] = [...COMMON, "batch", "threadsBatch", "split", "splitMode"];

export const RECENT: Build = {
  id: "/recent/llama-bench",
  kind: "llama.cpp",
  settings: [...NATIVE, "ncmoe", "cpuOnly"],
  listsDevices: true,
  traits: {
    instrument: "llama-server",
    placesItself: true,
    outputFirst: true,
    slots: 1,
    promptDepth: true,
    splitModes: ["layer", "row"],
  },
  defaults: {},
};

/** From before `--fit`, `--n-cpu-moe` and flash attention by default. */
export const OLD: Build = {
  id: "/old/llama-bench",
  kind: "llama.cpp",
  settings: NATIVE,
  listsDevices: false,
  traits: { ...RECENT.traits, placesItself: false, outputFirst: false },
  defaults: { fa: false },
};

export const NO_SERVER: Build = {
  ...RECENT,
  id: "/lone/llama-bench",
  traits: { ...RECENT.traits, instrument: "llama-bench", placesItself: false },
};

export const IK: Build = {
  id: "/ik/llama-bench",
  kind: "ik_llama.cpp",
  settings: [...NATIVE, "ncmoe", "fmoe", "rtr", "amb"],
  listsDevices: false,
  traits: { ...OLD.traits, promptDepth: false },
  defaults: { fmoe: true, rtr: false, amb: 256 },
};

export const EMBEDDED: Build = {
  id: "embedded",
  kind: "embedded",
  settings: [...COMMON, "cpuOnly"],
  listsDevices: true,
  traits: { ...RECENT.traits, instrument: "embedded", splitModes: ["layer"] },
  defaults: { batch: 512 },
};

export function dialectOf({ kind, traits }: Build): BenchDialect {
  const ik = kind === "ik_llama.cpp";
  return {
    ik,
    flags: ik ? [] : ["-d", "--no-warmup"],
    faWords: !ik,
    jsonl: !ik,
    splitModes: traits.splitModes,
    defaultThreads: null,
  };
}
