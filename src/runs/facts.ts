/** What `detect` and `info` give. These are printed like runs, but never stored. */
import type { Warning } from "../core/events.ts";
import type { EngineFacts } from "../engines/engine.ts";
import type { Hardware } from "../hardware/hardware.ts";
import type { MemoryUse, ModelSummary } from "../model/model.ts";
import type { FORMAT } from "./run.ts";

export interface Detection {
  format: typeof FORMAT;
  kind: "detect";
  hardware: Hardware;
  engines: EngineFacts[];
  /** How to get llama-bench and llama-server here; `null` if a build has both. */
  install: string | null;
  warnings: Warning[];
}

export interface MemoryPlace extends MemoryUse {
  /** `RAM`, or the engine's name for a device. */
  name: string;
  totalBytes: number;
  capacityBytes: number | null;
}

export interface ModelInfo {
  format: typeof FORMAT;
  kind: "info";
  model: ModelSummary;
  /** Estimated for the first engine at its defaults, with every layer on its devices. */
  memory: {
    ctx: number;
    totalBytes: number;
    places: MemoryPlace[];
    /** RAM that llama-server's prompt cache may grow to, on top; `null` where there is none. */
    promptCacheBytes: number | null;
  };
  cpuSimd: string[] | null;
  engines: EngineFacts[];
  warnings: Warning[];
}
