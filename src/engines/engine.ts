import { GIB, MIB } from "../system/units.ts";
import type { MemoryUse, Model } from "../model/model.ts";
import type { Performance, PhasedResult } from "./phased.ts";
import type { Phase, SettingName, Settings, SplitMode } from "./settings.ts";

/** Of the filled caches that one session saves. The temporary folder may be in RAM. */
export const MAX_SAVED_BYTES: number = 4 * GIB;

export interface Device {
  /** The engine's name for it, such as `CUDA0`. */
  name: string;
  description: string;
  memoryBytes: number | null;
  freeBytes: number | null;
}

export const ENGINE_KINDS = ["embedded", "llama.cpp", "ik_llama.cpp"] as const;

export interface EngineFacts {
  /** `embedded` or the path of llama-bench: what `--engine` takes. */
  id: string;
  kind: (typeof ENGINE_KINDS)[number];
  version: string | null;
  commit: string | null;
  /** The llama-server beside it. */
  server: string | null;
  /** `null` when the build cannot list them without loading a model. */
  devices: Device[] | null;
  /** The SIMD features that the build uses on this CPU. */
  simd: string[] | null;
  /** Those that the CPU has and the build leaves unused. */
  unusedSimd: string[] | null;
  debugBuild: boolean;
  /** The settings that it can vary. */
  settings: SettingName[];
}

/** One request. Each phase starts with `depth` tokens already in the cache, as in llama-bench. */
export interface Workload {
  promptTokens: number;
  genTokens: number;
  depth: number;
  ctx: number;
}

/** Tokens per second. */
export interface Speeds {
  pp: number;
  tg: number;
}

export const FAILURE_KINDS = [
  "out-of-memory",
  "timeout",
  "crash",
  /** The engine rejected or ignored a setting. */
  "setting",
  /** No setting will make this engine load this model. */
  "model",
  /** The engine cannot run here at all. */
  "engine",
] as const;

export interface Failure {
  kind: (typeof FAILURE_KINDS)[number];
  message: string;
  /** For out-of-memory, where the log says so. */
  device: string | null;
  buffer: "weights" | "cache" | "compute" | null;
}

export interface Probe {
  settings: Settings;
  phase: Phase;
  tokens: number;
  depth: number;
  repeats: number;
  /** A probe that runs for many seconds gains nothing from being run twice. */
  warmUp: boolean;
  /** After this long the probe has hung or is hopeless. Loading is counted apart. */
  timeoutMs: number;
}

/** `samples` are tokens per second, one for each repeat. */
export type ProbeOutcome = { samples: number[] } | { failure: Failure };

export interface Limits {
  loadTimeoutMs: number;
  signal?: AbortSignal | undefined;
}

/** What llama-server's `--fit` keeps free on each device. */
export const DEFAULT_MARGIN_BYTES: number = 1024 * MIB;

/** How an engine is started. */
export interface Launch {
  settings: Settings;
  /** Leave every choice to the engine; `settings` only describes what it is expected to choose. */
  automatic: boolean;
  ctx: number;
  /** Memory that an engine which places its own layers keeps free on each device. */
  marginBytes: number;
}

/** What the engine said as it loaded. */
export interface LoadReport {
  /** In the order in which they take layers. */
  devices: (Device & { use: MemoryUse })[];
  host: MemoryUse;
  ngl: number | null;
  fa: boolean | null;
}

export const INSTRUMENTS = ["llama-server", "llama-bench", "embedded"] as const;
export type Instrument = (typeof INSTRUMENTS)[number];

export interface ServeRequest {
  launch: Launch;
  workload: Workload;
  /** Time it with llama-bench though there is a server, to match a build that has none. */
  withoutServer: boolean;
  /** llama-bench allocates the real context only in a load of its own, which `false` saves. */
  checkMemory: boolean;
  timeoutMs: number;
}

export interface Served extends Speeds {
  loadSeconds: number;
  /** `null` when the real context was not allocated. */
  report: LoadReport | null;
}

export type ServeOutcome = Served | { failure: Failure };

export interface GenerateRequest {
  launch: Launch;
  prompt: string;
  maxTokens: number;
  temperature: number;
  seed: number;
  onText: (text: string) => void;
}

export interface Generated {
  promptTokens: number;
  genTokens: number;
  pp: number | null;
  /** `null` below two tokens, since the first comes with the prompt. */
  tg: number | null;
  loadSeconds: number;
}

/** One engine at work on one model. Failures of the engine are results; only an abort rejects. */
export interface Session {
  /** Screens many settings in as few loads as it can. Yields each probe once, as it ends. */
  measure(probes: readonly Probe[], limits: Limits): AsyncGenerator<[Probe, ProbeOutcome]>;
  /** Times one request in a fresh process, at the real context. */
  serve(request: ServeRequest, limits: Limits): Promise<ServeOutcome>;
  generate(request: GenerateRequest, limits: Limits): Promise<Generated | { failure: Failure }>;
  /** Ends every process, freeing their memory. The session can be used again. */
  release(): Promise<void>;
}

export interface EngineTraits {
  /** What `serve` times with. */
  instrument: Instrument;
  /** Left to itself, it puts as many layers on the GPU as fit. */
  placesItself: boolean;
  /** See `MemoryPlan`. */
  outputFirst: boolean;
  slots: number;
  /** `measure` can time a prompt on top of a filled cache. */
  promptDepth: boolean;
  /** `measure` runs llama-server at the real context, with one load for each setting. */
  screensInServer?: boolean;
  splitModes: SplitMode[];
  /** The RAM that its server's prompt cache may grow to, which no short test fills. */
  promptCacheBytes?: number;
}

/** What is known of a build without running a model on it. */
export interface EngineDescription {
  readonly facts: EngineFacts;
  readonly traits: EngineTraits;
  /** What it uses when given no flags, with nothing yet offloaded. */
  defaults(model: Model): Settings;
}

/** One build of an inference engine. */
export interface Engine extends EngineDescription {
  /** `prompt` is the tokens of the user's own text, to time in place of random ones. */
  open(model: Model, prompt?: readonly number[]): Session;
  /** One request in a fresh process, for a recorder. A user's own command has none. */
  perform?(performance: Performance): Promise<PhasedResult | { failure: Failure }>;
  /** The llama-server command for this launch, as an argument array. */
  serverCommand(model: Model, launch: Launch): string[];
}

export function requestSeconds(speeds: Speeds, workload: Workload): number {
  return workload.promptTokens / speeds.pp + workload.genTokens / speeds.tg;
}

export function failure(kind: Failure["kind"], message: string): { failure: Failure } {
  return { failure: { kind, message, device: null, buffer: null } };
}
