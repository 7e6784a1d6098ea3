import { join } from "node:path";
import * as find from "../../runs/find.ts";
import { fastest } from "../../runs/measurement.ts";
import { type AnyRun, comparableMeasurements, KINDS, type Run } from "./kind.ts";
import { type Problem, scan, storeSource } from "../../runs/scan.ts";
import { FORMAT, isModelRun, kindOf, type RunStatus } from "../../runs/run.ts";
import type { Observed } from "../../system/events.ts";
import type { Listing } from "../../runs/kind.ts";
import { withoutSecrets } from "../../runs/redact/stored.ts";

export interface RunEntry extends Listing {
  /** The name of its file, which is what commands take. */
  id: string;
  kind: Run["kind"];
  status: RunStatus;
  createdAt: string;
  /** The machine that was measured; `null` for this one. */
  target: string | null;
  path: string;
}

export interface RunList {
  format: typeof FORMAT;
  kind: "runs";
  /** Newest first. */
  runs: RunEntry[];
  skipped: Problem[];
}

export async function runs({ signal }: Pick<Observed, "signal"> = {}): Promise<RunList> {
  const [entries, skipped]: [RunEntry[], Problem[]] = [[], []];
  const source = await storeSource();
  for await (const item of scan(source, KINDS, { brief: true, signal })) {
    const { file } = item;
    if ("reason" in item) skipped.push(item);
    else if (item.run.kind === "imported") {
      skipped.push({ file, reason: "foreign", message: `It is a file of ${item.run.source}.` });
    } else {
      const [id, path] = [file.replace(/\.json$/, ""), join(source.root, file)];
      entries.push({ id, ...described(item.run), path });
    }
  }
  return { format: FORMAT, kind: "runs", runs: entries, skipped };
}

function described(run: Run): Omit<RunEntry, "id" | "path"> {
  const { kind, status, createdAt } = run;
  const best = fastest(comparableMeasurements(run));
  return {
    kind,
    status,
    createdAt,
    subject: subjectOf(withoutSecrets(run)),
    target: run.hardware.system.target ?? null,
    workload: best?.workload ?? null,
    pp: best?.pp?.median ?? null,
    tg: best?.tg?.median ?? null,
    ...kindOf(run, KINDS)?.listing?.(run),
  };
}

function subjectOf(run: Run): string {
  if (isModelRun(run, KINDS)) return `${run.model.name} ${run.model.quant}`;
  return "subject" in run ? run.subject : "";
}

/** `name` is a file, an id, the start or the end of one id, or `last`. */
export function findRun(name: string): Promise<Run> {
  return find.findRun(name, KINDS);
}

/** As `findRun`, but a file may be llama-dyno's or llama-bench's. */
export function findRecord(name: string): Promise<AnyRun> {
  return find.findRecord(name, KINDS);
}
