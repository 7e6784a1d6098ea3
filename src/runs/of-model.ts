/** The stored runs of one model, and whether its file is still the one that they measured. */
import { realpath } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type { Model, ModelSummary } from "../model/model.ts";
import { isModelRun, type ModelRun } from "./run.ts";
import { storedRuns } from "./find.ts";

/** This machine's, newest first. A link to the file counts as the file. */
export async function* runsOfFile(path: string): AsyncGenerator<ModelRun> {
  const real = (one: string): Promise<string> => realpath(one).catch(() => one);
  const wanted = await real(path);
  for await (const run of storedRuns()) {
    if (!isModelRun(run) || run.hardware.system.target) continue;
    if ((await real(run.model.path)) === wanted) yield run;
  }
}

/** As far as the headers can tell. Two fine-tunes of one model may still look alike. */
export function looksAlike(a: ModelSummary, b: ModelSummary): boolean {
  const facts = ["architecture", "sizeBytes", "shards", "parameters", "tensorTypes"] as const;
  return facts.every((fact) => isDeepStrictEqual(a[fact], b[fact]));
}

export function untouchedSince(run: ModelRun, { summary, shards }: Model): boolean {
  const startMs = Date.parse(run.createdAt);
  return looksAlike(run.model, summary) && shards.every(({ modifiedMs }) => modifiedMs <= startMs);
}
