import * as v from "valibot";
import { maybeNumber } from "../../../system/schema.ts";

const gain = v.object({
  /** A `bound` is the most that the fix can give, and it may give far less. */
  basis: v.picklist(["measured", "bound"]),
  /** Of generation or, for a bound from a command's profile, of all that follows its loading. Above 1 is faster. */
  ratio: v.number(),
  /** The 95% interval of a measured gain. */
  low: maybeNumber,
  high: maybeNumber,
  /** The trial, or what sets the bound. */
  from: v.string(),
});

export const finding = v.object({
  /** Stable name, such as `scalar-build`. */
  id: v.string(),
  title: v.string(),
  evidence: v.string(),
  /** Sentences, and commands for a POSIX shell on lines that start with two spaces. */
  fix: v.string(),
  /** `null` where nothing was timed or sampled that could tell. */
  gain: v.nullable(gain),
});

/** A check that could not be made. `reason` says why, and how to allow it. */
export const skipped = v.object({ id: v.string(), reason: v.string() });

export type Gain = v.InferOutput<typeof gain>;
export type Finding = v.InferOutput<typeof finding>;
export type Skipped = v.InferOutput<typeof skipped>;
