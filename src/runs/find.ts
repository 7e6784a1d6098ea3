import { readdir, stat } from "node:fs/promises";
import { InputError } from "../system/errors.ts";
import { storePaths } from "../system/store/paths.ts";
import { readRecord, readRun } from "./read.ts";
import type { Run } from "./run.ts";
import { runPath } from "./save.ts";
import type { AnyRun } from "./measurement.ts";

const SHOWN_IDS = 5;

/** `name` is a file, an id, the start or the end of one id, or `last`. */
export async function findRun(name: string): Promise<Run> {
  if (await isFile(name)) return readRun(name);
  if (name.trim().toLowerCase() === "last") return lastRun();
  return readRun(runPath(matchId(name, await storedIds())));
}

/** A pipe counts, so that `<(llama-bench -o json)` can be given. */
export async function isFile(path: string): Promise<boolean> {
  const facts = await stat(path).catch(() => null);
  return facts !== null && (facts.isFile() || facts.isFIFO());
}

/** The one of `ids` that `name` is, starts or ends. */
export function matchId(name: string, ids: readonly string[]): string {
  if (ids.includes(name)) return name;
  const wanted = name.trim().toLowerCase();
  const matches = ids.filter((id) => wanted && (id.startsWith(wanted) || id.endsWith(wanted)));
  const [only, ...others] = matches;
  if (only && others.length === 0) return only;
  const list = (some: readonly string[]): string => `\n  ${some.slice(0, SHOWN_IDS).join("\n  ")}`;
  if (only) {
    const message = `${matches.length} runs match "${name}".`;
    throw new InputError("run-ambiguous", message, `Give a whole id, such as:${list(matches)}`);
  }
  const fix = ids.length > 0 ? `The newest are:${list(ids)}` : "Run `llamatach tune MODEL` first.";
  throw new InputError("run-not-found", `There is no run or file "${name}".`, fix);
}

/** Newest first. */
export async function storedIds(): Promise<string[]> {
  return (await jsonStems(storePaths().runs)).sort().reverse();
}

/** The names of a folder's JSON files, without the extension. None if there is no folder. */
export async function jsonStems(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((): string[] => []);
  return names.flatMap((name) => /^(.*)\.json$/s.exec(name)?.[1] ?? []);
}

/** The last finished tune or, with none, the last bench, or else any other finished run. */
async function lastRun(): Promise<Run> {
  let [bench, other]: (Run | undefined)[] = [];
  for await (const run of storedRuns()) {
    if (run.status !== "done") continue;
    if (run.kind === "tune") return run;
    if (run.kind === "bench" || run.kind === "commands") bench ??= run;
    other ??= run;
  }
  if (other) return bench ?? other;
  const fix = "Run `llamatach tune MODEL` first.";
  throw new InputError("run-not-found", "No run has finished yet.", fix);
}

/** Newest first, without those that cannot be read. */
export async function* storedRuns(): AsyncGenerator<Run> {
  for (const id of await storedIds()) {
    const run = await readRun(runPath(id)).catch(() => null);
    if (run) yield run;
  }
}

/** As `findRun`, but a file may be llama-dyno's or llama-bench's. */
export async function findRecord(name: string): Promise<AnyRun> {
  return (await isFile(name)) ? readRecord(name) : findRun(name);
}
