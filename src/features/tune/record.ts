import type { Change } from "../../engines/command/changes.ts";
import type { EmbeddedOptions } from "../../engines/embedded/options.ts";
import type { Workload } from "../../engines/engine.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import type { Comparison } from "../../measure/stats/comparison.ts";
import type { Forecast } from "./search/forecast.ts";
import type { AlternativeReason, Goal, Journal, Trial } from "./search/problem.ts";
import type { LoadedMemory } from "../../runs/memory-record.ts";
import { UNFINISHED, type RunHeader, type Result } from "../../runs/run.ts";

export interface Finalist extends Result {
  /** The engine was left to choose, and `settings` describes its choice. */
  automatic: boolean;
  /** What each confirming run timed: the workload or, where that is slow, the start of each phase. */
  timed: Workload;
  /** The time to the first token of the workload's prompt, at the median speed; `null` if timed at another depth. */
  firstTokenSeconds: number | null;
  /** The longest start among those runs. */
  loadSeconds: number;
  /** On each device and in RAM; missing if the engine did not say. */
  memory?: LoadedMemory[] | undefined;
}

export interface TuneAlternative {
  reason: AlternativeReason;
  engine: string;
  settings: Settings;
  /** Against the winner. An estimate, not a proof. */
  ratio: number;
  serverCommand: string[];
}

/** The user's own llama-server command, as the baseline. */
export interface GivenCommand {
  /** With each key and token hidden. */
  argv: string[];
  /** Where its relative paths start. */
  directory: string;
  /** The part of the context that one request can use. */
  slotCtx: number;
}

export interface TuneHeader extends RunHeader {
  kind: "tune";
  command: GivenCommand | null;
  /** Variables that the engine read in the trials, and that the answer needs too. */
  environment: Record<string, string>;
  /** The prompt was the user's own text, which is not kept. */
  ownPrompt: boolean;
  workload: Workload;
  goal: Omit<Goal, "workload">;
  seed: number;
  trials: Trial[];
}

export interface TuneRun extends TuneHeader {
  status: "done";
  winner: Finalist;
  /** The engine's defaults; `null` if they do not load. */
  baseline: Finalist | null;
  /** Finalists that were confirmed and lost. */
  runnersUp: Finalist[];
  /** Over the baseline: the winner's or, when the baseline won, its best challenger's. */
  gain: Comparison | null;
  /** The winner on pp512 and tg128, repeated in one process as llama-bench does. */
  standard: (Result & { workload: Workload }) | null;
  alternatives: TuneAlternative[];
  /** Where it is stored, each key and token in it is hidden. */
  serverCommand: string[];
  /** How that differs from the user's command, if there was one. */
  changes: Change[];
  /** How far `serverCommand` itself was tried: loaded at the full context, or that filled too. */
  verified: "no" | "load" | "full";
  /** node-llama-cpp's options, when the embedded engine won. */
  embeddedOptions: EmbeddedOptions | null;
  /** The winner's generation against the limit that memory sets. Missing in older runs. */
  roofline?: Roofline | undefined;
  /** Of the command that finished the run. `engine` is the part of the other two spent in one. */
  seconds: { search: number; confirm: number; engine: number };
}

export interface UnfinishedTune extends TuneHeader {
  status: (typeof UNFINISHED)[number];
  /** The measurements so far, from which the same command resumes. Its shape may change. */
  journal: Journal;
}

/** What `tune --dry-run` gives. It is not stored. */
export interface TunePlan extends Omit<TuneHeader, "kind" | "trials">, Forecast {
  kind: "plan";
  budgetSeconds: number | null;
}
