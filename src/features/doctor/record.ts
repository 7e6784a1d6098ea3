/** What `doctor` stores. A program's output is not kept. */
import * as v from "valibot";
import { settingsSchema } from "../../engines/schema.ts";
import { bandwidth, roofline } from "../../runs/roofline-schema.ts";
import * as part from "../../runs/schema-parts.ts";
import { maybeText } from "../../system/schema.ts";
import { finding, skipped } from "./diagnose/finding.ts";

export const doctorRun = v.object({
  ...part.studyHeader,
  kind: v.literal("doctor"),
  examined: v.picklist(["machine", "model", "command", "run"]),
  /** The id of the stored run that was examined. */
  run: maybeText,
  /** `null` without a model, or when a stored run left them to the engine. */
  settings: v.nullable(settingsSchema),
  /** The most promising first. */
  findings: v.array(finding),
  /** What was seen and needs no fix. */
  notes: v.array(v.object({ id: v.string(), text: v.string() })),
  /** `null` when nothing says how many bytes a token reads. */
  roofline: v.nullable(roofline),
  /** Of RAM. `null` where it was not needed, or is among `skipped`. */
  bandwidth: v.nullable(bandwidth),
  skipped: v.array(skipped),
});

export type DoctorRun = v.InferOutput<typeof doctorRun>;
