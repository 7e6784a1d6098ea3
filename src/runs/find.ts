import { readdir, stat } from "node:fs/promises";
import { InputError } from "../system/errors.ts";
import { storePaths } from "../system/store/paths.ts";
import { readRecord, readRun } from "./read.ts";
import { runPath } from "./save.ts";
import { type Envelope, kindOf } from "./run.ts";
import type { Kinds } from "./kind.ts";
import type { ImportedRun } from "./measurement.ts";

const SHOWN_IDS = 5;

/** `name` is a file, an id, the start or the end of one id, or `last`. */
export async function findRun<Run extends Envelope>(name: string, kinds: Kinds<Run>): Promise<Run> {
  if (await isFile(name)) return readRun(name, kinds);
  if (name.trim().toLowerCase() === "last") return lastRun(kinds);
  return readRun(runPath(matchId(name, await storedIds())), kinds);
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

async function lastRun<Run extends Envelope>(kinds: Kinds<Run>): Promise<Run> {
  const run = await preferred(storedRuns(kinds), kinds);
  if (run?.status === "done") return run;
  const fix = "Run `llamatach tune MODEL` first.";
  throw new InputError("run-not-found", "No run has finished yet.", fix);
}

/** The first finished run of the highest rank; failing that, the first of all. */
export async function preferred<Run extends Envelope>(
  runs: AsyncIterable<Run>,
  kinds: Kinds<Run>,
): Promise<Run | undefined> {
  const highest = Math.max(...kinds.map(({ rank = 0 }) => rank));
  const rankOf = (run: Run): number =>
    run.status === "done" ? (kindOf(run, kinds)?.rank ?? 0) : -1;
  let best: Run | undefined;
  for await (const run of runs) {
    if (rankOf(run) === highest) return run;
    if (!best || rankOf(run) > rankOf(best)) best = run;
  }
  return best;
}

/** Newest first, without those that cannot be read. */
export async function* storedRuns<Run extends Envelope>(kinds: Kinds<Run>): AsyncGenerator<Run> {
  for (const id of await storedIds()) {
    const run = await readRun(runPath(id), kinds).catch(() => null);
    if (run) yield run;
  }
}

/** As `findRun`, but a file may be llama-dyno's or llama-bench's. */
export async function findRecord<Run extends Envelope>(
  name: string,
  kinds: Kinds<Run>,
): Promise<Run | ImportedRun> {
  return (await isFile(name)) ? readRecord(name, kinds) : findRun(name, kinds);
}
