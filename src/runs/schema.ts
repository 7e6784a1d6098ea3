/** Checks a stored run. `schema/run.v1.json` is made from this, by `npm run schema`. */
import * as v from "valibot";
import { tuneRun } from "../features/tune/record.ts";
import { benchRun, commandsRun } from "../features/bench/record.ts";
import { textRun } from "../features/run/record.ts";
import { doctorRun } from "../features/doctor/record.ts";
import { labRun } from "../features/lab/record.ts";
import { microbenchRun } from "../features/microbench/record.ts";
import { mixRun } from "../features/mix/record.ts";
import { profileRun } from "../features/profile/record.ts";
import type { Run } from "./run.ts";
import type { Schema } from "../system/schema.ts";

export const runSchema: Schema<Run> = v.variant("kind", [
  benchRun,
  commandsRun,
  tuneRun,
  textRun,
  profileRun,
  mixRun,
  doctorRun,
  microbenchRun,
  labRun,
]);

/** The first way in which `value` is not a run, or `null`. Unknown fields are allowed. */
export function runProblem(value: unknown): string | null {
  const [issue] = v.safeParse(runSchema, value, { abortEarly: true }).issues ?? [];
  if (issue) return `${v.getDotPath(issue) ?? "The document"}: ${issue.message}`;
  return lacksBaseline(value as Run)
    ? "against: It has a baseline's figures, and names none"
    : null;
}

function lacksBaseline(run: Run): boolean {
  if (run.kind !== "bench" && run.kind !== "commands" && run.kind !== "microbench") return false;
  const held = run.kind === "microbench" && run.benchmarks.some((one) => one.baseSamples?.length);
  return !run.against && (held || (run.rows ?? []).some(({ paired }) => !paired));
}
