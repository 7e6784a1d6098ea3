/** What the importers share. */
import { createHash } from "node:crypto";
import * as v from "valibot";
import type { Warning } from "../../system/events.ts";
import { CAVEATS, type ImportedRun, type Measurement, RANDOM_NAME } from "../measurement.ts";
import { FORMAT } from "../run.ts";
import * as part from "../schema-parts.ts";
import { type Schema, count, maybeNumber, texts } from "../../system/schema.ts";
import { pinsSchema } from "../../engines/schema.ts";
import { Unreadable } from "../unreadable.ts";

/** The id follows the figures, so a copy keeps it whatever its encoding or its paths. */
export function importedRun(
  source: ImportedRun["source"],
  time: string | null | undefined,
  measurements: Measurement[],
  warnings: Warning[],
): ImportedRun {
  for (const { model, caveats } of measurements) {
    if (RANDOM_NAME.test(model.name) && !caveats.includes("random-weights"))
      caveats.unshift("random-weights");
  }
  const date = new Date(time ?? Number.NaN);
  const createdAt = Number.isNaN(date.getTime()) ? null : date.toISOString();
  const figures = measurements.map((m) => [m.gpusUsed, m.model.name, m.workload, m.pp, m.tg]);
  const hash = createHash("sha256").update(JSON.stringify([createdAt, figures]));
  const id = `${source}-${hash.digest("hex").slice(0, 12)}`;
  return { format: FORMAT, kind: "imported", id, createdAt, source, measurements, warnings };
}

/** Other tools write a word where they found nothing. */
export function known(text: string | null | undefined): string | null {
  return text && !/^\s*(unknown|n\/a)?\s*$/i.test(text) ? text.trim() : null;
}

export function checked<T>(schema: v.GenericSchema<unknown, T>, value: unknown): T {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw new Unreadable("schema", `${v.getDotPath(issue) ?? "The document"}: ${issue.message}`);
}

const text = v.nullable(v.string());
const number = maybeNumber;
const measurement: Schema<Measurement> = v.object({
  machine: v.object({
    cpu: text,
    threads: number,
    memoryBytes: number,
    gpus: v.array(v.object({ name: v.string(), memoryBytes: number, driver: text })),
  }),
  gpusUsed: texts,
  model: v.object({ name: v.string(), path: text, quant: text, sizeBytes: number, sha256: text }),
  engine: v.object({ kind: v.string(), version: text, commit: text }),
  measuredBy: v.string(),
  settings: pinsSchema,
  otherSettings: v.record(v.string(), v.string()),
  workload: v.object({ promptTokens: count, genTokens: count, depth: count }),
  pp: v.nullable(part.summary),
  tg: v.nullable(part.summary),
  caveats: v.array(v.picklist(CAVEATS)),
});

const imported: Schema<ImportedRun> = v.object({
  format: v.literal(FORMAT),
  kind: v.literal("imported"),
  id: v.pipe(v.string(), v.regex(/^[\w-]+$/)),
  createdAt: text,
  source: v.picklist(["llama-dyno", "llama-bench"]),
  measurements: v.array(measurement),
  warnings: v.array(part.warning),
});

/** An imported run that `--json` printed. */
export function checkImported(value: unknown): ImportedRun {
  checked(imported, value);
  return value as ImportedRun;
}
