/** The stored format. Fields may be added within a format; none is removed or changes meaning. */
import type * as v from "valibot";
import type {
  commonHeader,
  judged,
  modelHeader,
  resultFields,
  studyHeader,
} from "./schema-parts.ts";
import type { Kinds, RunKind } from "./kind.ts";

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

/** What every run holds, whatever its kind. */
export type Envelope = Fields<typeof commonHeader> & { kind: string; status: RunStatus };
/** A run that times an engine on a model. */
export type ModelRun = Envelope & RunHeader;
/** A run that has a subject, and perhaps no model. */
export type StudyRun = Envelope & Fields<typeof studyHeader>;

export function kindOf<Run extends Envelope>(
  { kind }: { kind: unknown },
  kinds: Kinds<Run>,
): RunKind<Run> | undefined {
  return kinds.find(({ name }) => name === kind);
}

export function isModelRun<Run extends Envelope>(
  run: Run,
  kinds: Kinds<Run>,
): run is Run & ModelRun {
  return kindOf(run, kinds)?.timesModel === true;
}
