import { join } from "node:path";
import { comparableMeasurements, fastest, type Measurement } from "../../runs/measurement.ts";
import { type Problem, scan, storeSource } from "../../runs/scan.ts";
import { FORMAT, isModelRun, type Run, type RunStatus } from "../../runs/run.ts";
import type { Observed } from "../../system/events.ts";

export interface RunEntry {
  /** The name of its file, which is what commands take. */
  id: string;
  kind: Run["kind"];
  status: RunStatus;
  createdAt: string;
  /** The model and its quantisation, the first of the commands that were timed, or what was studied. */
  subject: string;
  /** The machine that was measured; `null` for this one. */
  target: string | null;
  /** The lengths behind `pp` and `tg`, which are medians. */
  workload: Measurement["workload"] | null;
  pp: number | null;
  tg: number | null;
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
  for await (const item of scan(source, { brief: true, signal })) {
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
  const target = run.hardware.system.target ?? null;
  const header = { kind, status, createdAt, subject: subjectOf(run), target };
  if (run.kind === "run") {
    const { promptTokens, genTokens, pp, tg } = run;
    return { ...header, workload: { promptTokens, genTokens, depth: 0 }, pp, tg };
  }
  const best = fastest(comparableMeasurements(run));
  const [pp = null, tg = null] = [best?.pp?.median, best?.tg?.median];
  return { ...header, workload: best?.workload ?? null, pp, tg };
}

function subjectOf(run: Run): string {
  if (isModelRun(run)) return `${run.model.name} ${run.model.quant}`;
  return run.kind === "commands" ? (run.results[0]?.argv.join(" ") ?? "") : run.subject;
}
