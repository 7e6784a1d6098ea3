/** What `doctor` stores. A program's output is not kept. */
import * as v from "valibot";
import { type Diagnosis, GAIN_BASES, type Skipped } from "./diagnose/finding.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Bandwidth } from "../../hardware/bandwidth.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import { bandwidth, roofline } from "../../runs/roofline-schema.ts";
import * as part from "../../runs/schema-parts.ts";
import { type Schema, maybeNumber, maybeText } from "../../system/schema.ts";
import { settingsSchema } from "../../engines/schema.ts";
import type { StudyHeader } from "../../runs/study.ts";

const EXAMINED = ["machine", "model", "command", "run"] as const;

export interface DoctorRun extends StudyHeader, Diagnosis {
  kind: "doctor";
  examined: (typeof EXAMINED)[number];
  /** The id of the stored run that was examined. */
  run: string | null;
  /** `null` without a model, or when a stored run left them to the engine. */
  settings: Settings | null;
  /** `null` when nothing says how many bytes a token reads. */
  roofline: Roofline | null;
  /** Of RAM. `null` where it was not needed, or is among `skipped`. */
  bandwidth: Bandwidth | null;
  skipped: Skipped[];
}

export const doctorRun = v.object({
  ...part.studyHeader,
  kind: v.literal("doctor"),
  examined: v.picklist(EXAMINED),
  run: maybeText,
  settings: v.nullable(settingsSchema),
  findings: v.array(
    v.object({
      id: v.string(),
      title: v.string(),
      evidence: v.string(),
      fix: v.string(),
      gain: v.nullable(
        v.object({
          basis: v.picklist(GAIN_BASES),
          ratio: v.number(),
          low: maybeNumber,
          high: maybeNumber,
          from: v.string(),
        }),
      ),
    }),
  ),
  notes: v.array(v.object({ id: v.string(), text: v.string() })),
  roofline: v.nullable(roofline),
  bandwidth: v.nullable(bandwidth),
  skipped: v.array(v.object({ id: v.string(), reason: v.string() })),
}) satisfies Schema<DoctorRun>;
