/** What `mix` stores. */
import * as v from "valibot";
import { ARCHITECTURES, type ByClass, CLASSES } from "./analysis/classes.ts";
import { BASES, type Mix } from "./analysis/mix.ts";
import * as part from "../../runs/schema-parts.ts";
import { type Schema, count, maybeNumber, maybeText, texts } from "../../system/schema.ts";
import type { StudyHeader } from "../../runs/study.ts";

export interface MixRun extends StudyHeader, Mix {
  kind: "mix";
  /** The names given to `--function`. Empty for the whole program. */
  only: string[];
  /** The id of the stored profile that it was made from. */
  profile: string | null;
  /** Of generation, in the run that was sampled or counted. Never under emulation. */
  tokensPerSecond: number | null;
}

const byClass: Schema<ByClass> = v.object(
  Object.fromEntries(CLASSES.map((name) => [name, v.optional(v.number())])),
);

const shares = {
  classes: byClass,
  arithmetic: byClass,
  vectorShare: maybeNumber,
  instructions: maybeNumber,
} satisfies v.ObjectEntries;

const placed = { ...shares, library: v.string(), share: v.number() } satisfies v.ObjectEntries;

const loopLine = v.object({
  address: v.number(),
  text: v.string(),
  class: v.picklist(CLASSES),
  blockShare: maybeNumber,
  source: v.nullable(v.object({ file: v.string(), line: count, text: maybeText })),
});

const mixFields = {
  ...shares,
  basis: v.picklist(BASES),
  architecture: v.picklist(ARCHITECTURES),
  functions: v.array(v.object({ ...placed, name: v.string() })),
  loops: v.array(
    v.object({ ...placed, function: v.string(), lines: v.array(loopLine), omitted: count }),
  ),
  coverage: v.nullable(
    v.object({
      samples: count,
      covered: v.number(),
      waiting: v.number(),
      loading: v.number(),
      unasked: v.number(),
      unread: v.number(),
    }),
  ),
  sveBits: maybeNumber,
} satisfies v.ObjectEntries;

/** For the other kinds of run that hold a mix. */
export const mixSchema: Schema<Mix> = v.object(mixFields);

export const mixRun = v.object({
  ...part.studyHeader,
  kind: v.literal("mix"),
  ...mixFields,
  only: texts,
  profile: maybeText,
  tokensPerSecond: maybeNumber,
}) satisfies Schema<MixRun>;
