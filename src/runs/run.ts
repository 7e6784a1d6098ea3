/** The stored format. Fields may be added within a format; none is removed or changes meaning. */
import type * as v from "valibot";
import type { judged, modelHeader, resultFields } from "./schema-parts.ts";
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

type Fields<Entries extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;

export type RunHeader = Fields<typeof modelHeader>;
/** One engine with one setting, timed. Speeds are tokens per second. */
export type Result = Fields<typeof resultFields>;
/** What a finished run adds when it compares, gates or saves a baseline. */
export type Judged = {
  [Name in keyof Fields<typeof judged>]-?: Exclude<Fields<typeof judged>[Name], undefined>;
};

/** A run that times an engine on a model. */
export type ModelRun = BenchRun | TuneRun | UnfinishedTune | TextRun;
export type StudyRun = ProfileRun | MixRun | DoctorRun | MicrobenchRun | LabRun;
export type Run = ModelRun | CommandsRun | StudyRun;

export function isModelRun(run: { kind: string }): run is ModelRun {
  return ["bench", "tune", "run"].includes(run.kind);
}
