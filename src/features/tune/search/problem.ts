import type { ProgressEvent } from "../../../system/events.ts";
import type { Engine, Failure, Speeds, Workload } from "../../../engines/engine.ts";
import type { SettingName, Settings } from "../../../engines/settings.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import type { CacheType, Model } from "../../../model/model.ts";

export const MODES = ["quick", "thorough"] as const;
export type Mode = (typeof MODES)[number];

/** What the user asked for. The same goal on the same machine resumes the same search. */
export interface Goal {
  workload: Workload;
  mode: Mode;
  /** The smallest cache type that may win. */
  minKv: CacheType;
  marginBytes: number;
  /** `full` also fills the whole context before the winner is named. */
  verify: "load" | "full";
  /** Settings that keep these values in the baseline and in every trial. */
  pins: Partial<Settings>;
  /** Replaces the time of a request as the objective. */
  weights: Weights | null;
}

/** Of the logarithms of the two speeds. They sum to 1. */
export interface Weights {
  pp: number;
  tg: number;
}

export interface Problem extends Goal {
  model: Model;
  hardware: Hardware;
  /** The first one's defaults are the baseline. */
  engines: Engine[];
  /** An engine that cannot win, timed once to tell whether the first is a slow build. */
  reference: Engine | null;
  /** What the user's own command sets, when that is the baseline. Its pins are already in it. */
  given: Partial<Settings> | null;
  /** What a projector and a draft model take of the first device, or of RAM if there is none. */
  reservedBytes: number;
  seed: number;
}

/** Finished measurements by key. A search given its own journal repeats none of them. */
export type Journal = Record<string, unknown>;

export interface SearchControl {
  /** Seconds on any steady clock. */
  now: () => number;
  /** When, on that clock, all must be done. */
  deadline: number;
  /** Fires at the deadline, to end the measurement in hand. */
  deadlineSignal?: AbortSignal | undefined;
  /** Replaces the limits that scale with the measured speed. */
  timeoutSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
  journal: Journal;
  /** Called after each measurement, and awaited. */
  checkpoint?: ((trials: Trial[]) => Promise<void>) | undefined;
  onEvent?: ((event: TuneEvent) => void) | undefined;
}

/** One engine with one setting. */
export interface Candidate {
  engine: Engine;
  settings: Settings;
  /** See `Launch`. */
  automatic: boolean;
  /** The best guess at its speed, which sizes probes and timeouts. */
  pace: Speeds;
  /** The depth at which `pace.tg` was timed, if not 0. */
  paceDepth?: number;
}

export const STAGES = [
  "defaults",
  "offload",
  "devices",
  "builds",
  "threads",
  "batch",
  "loading",
  "attention",
  "confirm",
] as const;
export type Stage = (typeof STAGES)[number];

export const TRIAL_STATUSES = [
  "running",
  "ok",
  "out-of-memory",
  "cut-off",
  "failed",
  "skipped",
] as const;

export interface Trial {
  stage: Stage;
  engine: string;
  settings: Settings;
  /** How it differs from the setting that it ran against. */
  changed: SettingName[];
  status: (typeof TRIAL_STATUSES)[number];
  /** From short probes, and `null` for a phase that the change cannot affect. */
  pp: number | null;
  tg: number | null;
  /** The speed of a whole request against that other setting: an estimate, not a proof. */
  ratio: number | null;
  /** That other setting's speeds in the same probes. */
  against: Speeds | null;
  /** The search went on from this setting. */
  chosen: boolean;
  failure: Failure | null;
}

export type TuneEvent =
  | ProgressEvent
  | { type: "trial"; index: number; trial: Trial }
  | { type: "pair"; done: number; planned: number }
  | { type: "time-left"; seconds: number };

/** Why a setting that may be faster did not win. */
export const ALTERNATIVE_REASONS = [
  /** Faster than the defaults in the runs made, but within their noise or with too few of them. */
  "unproven",
  /** Faster with a smaller cache, but not proven to be by 5%. */
  "smaller-cache",
  "below-min-kv",
  "tighter-margin",
] as const;
export type AlternativeReason = (typeof ALTERNATIVE_REASONS)[number];
