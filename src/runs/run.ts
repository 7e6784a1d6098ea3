/** The stored format. Fields may be added within a format; none is removed or changes meaning. */
import type { Warning } from "../system/events.ts";
import type { EngineFacts, Instrument } from "../engines/engine.ts";
import type { Settings } from "../engines/settings.ts";
import type { Hardware } from "../hardware/hardware.ts";
import type { Checksum } from "../model/checksum.ts";
import type { ModelSummary } from "../model/model.ts";
import type { Figure } from "../measure/stats/figure.ts";
import type { Summary } from "../measure/stats/summary.ts";
import type { Judgement, Side } from "./gate/judgement.ts";
import type { DoctorRun } from "../features/doctor/record.ts";
import type { LabRun } from "../features/lab/record.ts";
import type { MicrobenchRun } from "../features/microbench/record.ts";
import type { MixRun } from "../features/mix/record.ts";
import type { ProfileRun } from "../features/profile/record.ts";
import type { TuneRun, UnfinishedTune } from "../features/tune/record.ts";
import type { BenchRun, CommandsRun } from "../features/bench/record.ts";
import type { TextRun } from "../features/run/record.ts";

export const FORMAT = 1;

/** A run that is `running` when no command is has crashed. */
export const UNFINISHED = ["running", "interrupted", "failed"] as const;
export type RunStatus = "done" | (typeof UNFINISHED)[number];

export interface RunHeader {
  format: typeof FORMAT;
  id: string;
  /** ISO 8601, in UTC. */
  createdAt: string;
  /** The version of llamatach that made it. */
  llamatach: string;
  hardware: Hardware;
  /** A finished tune adds the hashes, unless told not to or out of time. */
  model: ModelSummary & Partial<Checksum>;
  engines: EngineFacts[];
  /** `HOST:PORT` of each RPC server. */
  rpc: string[];
  warnings: Warning[];
}

/** One engine with one setting, timed. Speeds are tokens per second. */
export interface Result {
  /** The `id` of one of the run's engines. */
  engine: string;
  settings: Settings;
  measuredBy: Instrument;
  pp: Summary;
  tg: Summary;
}

/** What a finished `bench` adds when it compares, gates or saves a baseline. */
export interface Judged extends Omit<Judgement, "warnings"> {
  /** The machine's own speed on fixed work, timed between the rounds. Empty without a baseline. */
  reference: Figure[];
  /** The baseline of the rows that are not paired. */
  against: Side | null;
  /** The baseline that this run became. */
  savedAs: string | null;
}

/** A run that times an engine on a model. */
export type ModelRun = BenchRun | TuneRun | UnfinishedTune | TextRun;
export type StudyRun = ProfileRun | MixRun | DoctorRun | MicrobenchRun | LabRun;
export type Run = ModelRun | CommandsRun | StudyRun;

export function isModelRun(run: { kind: string }): run is ModelRun {
  return ["bench", "tune", "run"].includes(run.kind);
}
