/** What `doctor` stores. A program's output is not kept. */
import * as v from "valibot";
import { maybeNumber, maybeText } from "../../system/schema.ts";
import { settingsSchema } from "../../engines/schema.ts";
import { bandwidthSchema, rooflineSchema } from "../../hardware/schema.ts";
import * as part from "../../runs/schema-parts.ts";
import type { RunKind } from "../../runs/kind.ts";

const gain = v.object({
  /** A `bound` is the most that the fix can give, and it may give far less. */
  basis: v.picklist(["measured", "bound"]),
  /** Of generation; of whole requests, if `from` says so; or, for a bound from a command's profile, of all that follows its loading. Above 1 is faster. */
  ratio: v.number(),
  /** The 95% interval of a measured gain. */
  low: maybeNumber,
  high: maybeNumber,
  /** The trial, or what sets the bound. */
  from: v.string(),
});

const finding = v.object({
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
const skipped = v.object({ id: v.string(), reason: v.string() });

export type Gain = v.InferOutput<typeof gain>;
export type Finding = v.InferOutput<typeof finding>;
export type Skipped = v.InferOutput<typeof skipped>;

const doctorRun = v.object({
  ...part.studyHeader,
  kind: v.literal("doctor"),
  examined: v.picklist(["machine", "model", "command", "run"]),
  /** The id of the stored run that was examined. */
  run: maybeText,
  /** `null` without a model, or when a stored run left them to the engine. */
  settings: v.nullable(settingsSchema),
  /** The workload of text that was examined, such as `code v1 at 50%`. */
  text: v.optional(v.string()),
  /** The most promising first. */
  findings: v.array(finding),
  /** What was seen and needs no fix. */
  notes: v.array(v.object({ id: v.string(), text: v.string() })),
  /** `null` when nothing says how many bytes a token reads. */
  roofline: v.nullable(rooflineSchema),
  /** Of RAM. `null` where it was not needed, or is among `skipped`. */
  bandwidth: v.nullable(bandwidthSchema),
  skipped: v.array(skipped),
});

export type DoctorRun = v.InferOutput<typeof doctorRun>;

export const doctorKind: RunKind<DoctorRun> = { name: "doctor", schema: doctorRun };
