/** One request whose phases are told apart, for whoever watches the engine's process. */
import type { Warning } from "../system/events.ts";
import type { Model } from "../model/model.ts";
import type { Target } from "../system/target/target.ts";
import type { Launch, LoadReport } from "./engine.ts";
import type { Phase } from "./settings.ts";

export interface PhasedRequest {
  launch: Launch;
  /** Text, or a number of random tokens. */
  prompt: string | number;
  /** All are generated, past any end of the text. Each is one step of the model. */
  genTokens: number;
  /** Default: 0.7. */
  temperature?: number | undefined;
  /** Default: 1. */
  seed?: number | undefined;
  loadTimeoutMs: number;
}

/** The engine is idle until each call settles, except for llama-bench, which calls only `after`. */
export interface PhaseWatcher {
  /** All before the prompt, the warm-up too, is loading. */
  before(phase: Phase): Promise<void>;
  /** `seconds` is the phase's length by the engine's own clock. */
  after(phase: Phase, seconds: number): Promise<void>;
}

export interface Performance {
  /** The engine's process is the one program that this is asked to spawn. */
  target: Target;
  model: Model;
  request: PhasedRequest;
  watcher: PhaseWatcher;
  signal: AbortSignal | undefined;
}

export interface PhasedResult {
  promptTokens: number;
  genTokens: number;
  pp: number | null;
  tg: number | null;
  /** Layers ran on a GPU or an RPC server. */
  offloaded: boolean;
  warnings: Warning[];
}

export function isOffloaded(report: LoadReport | null): boolean {
  return report !== null && report.devices.length > 0 && report.ngl !== 0;
}
