/** How a feature describes the runs that it stores. Whoever reads runs passes the kinds that it can use. */
import * as v from "valibot";
import type { Warning } from "../system/events.ts";
import type { Schema } from "../system/schema.ts";
import type { Subject } from "./gate/subjects.ts";
import type { Measurement } from "./measurement.ts";
import { type Envelope, UNFINISHED } from "./run.ts";
import { commonHeader } from "./schema-parts.ts";

export interface RunKind<Run extends Envelope> {
  name: Run["kind"];
  schema: Schema<Run>;
  /** What is wrong with a run that fits the schema, or `null`. */
  problem?(run: Run): string | null;
  /** It is a `ModelRun`, so its model's name finds it. */
  timesModel?: true;
  /** For tables: the fields that they leave out, and the text without the longest if it is this kind's. */
  brief?: { fields: object; shorten(text: string): string | null };
  /** Its line in `runs`. Default: its model or its subject, and its fastest measurement. */
  listing?(run: Run): Partial<Listing>;
  /** What to set beside other people's figures. */
  measurements?(run: Run): Measurement[];
  /** The figures that `compare` and the gate judge. */
  subjects?(run: Run): Subject[];
  /** The parts of it that failed, and so have no figures. */
  failures?(run: Run): Warning[];
  /** What else to know of those figures. */
  notes?(run: Run): Warning[];
}

export type Kinds<Run extends Envelope> = readonly RunKind<Run>[];

export type RunOf<Kind> = Kind extends { schema: Schema<infer Run> } ? Run : never;

export interface Listing {
  /** The model and its quantisation, the first of the commands that were timed, or what was studied. */
  subject: string;
  /** The lengths behind `pp` and `tg`, which are medians. */
  workload: Measurement["workload"] | null;
  pp: number | null;
  tg: number | null;
}

/** A run of a kind that the reader did not list. Only its envelope is checked. */
export type OtherRun = Envelope & { kind: "other"; storedKind: string };

/** Without this among the kinds, a run of any other kind is unreadable. */
export const otherKind: RunKind<OtherRun> = {
  name: "other",
  schema: v.object({
    ...commonHeader,
    kind: v.string(),
    status: v.picklist(["done", ...UNFINISHED]),
  }) as unknown as Schema<OtherRun>,
};

/** Unknown fields are allowed. */
export function schemaOf<Run extends Envelope>(kinds: Kinds<Run>): Schema<Run> {
  const options = kinds.map(({ schema }) => schema) as unknown as v.VariantOptions<"kind">;
  return v.variant("kind", options) as unknown as Schema<Run>;
}

/** The `problem` of a run that may have had a baseline. */
export function baselineProblem(
  { against, rows = [] }: { against?: object | null; rows?: { paired: boolean }[] },
  holdsBaseSamples: boolean = false,
): string | null {
  const lacking = !against && (holdsBaseSamples || rows.some(({ paired }) => !paired));
  return lacking ? "against: It has a baseline's figures, and names none" : null;
}
