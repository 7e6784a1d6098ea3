import { readdir, stat } from "node:fs/promises";
import { InputError } from "../system/errors.ts";
import { storePaths } from "../system/store/paths.ts";
import { readRecord, readRun } from "./read.ts";
import { runPath } from "./save.ts";
import { type Envelope } from "./run.ts";
import type { Kinds } from "./kind.ts";
import type { ImportedRun } from "./measurement.ts";

const SHOWN_IDS = 5;

/** Which runs a command can use, for a name that could mean several. */
export type Usable<Run> = (run: Run) => boolean;

export function isFinished({ kind, status }: Envelope): boolean {
  return status === "done" && kind !== "other";
}

export function isLast(name: string): boolean {
  return name.trim().toLowerCase() === "last";
}

/** `name` is a file, an id, the start or the end of one id, or `last`: the newest `usable` run. */
export async function findRun<Run extends Envelope>(
  name: string,
  kinds: Kinds<Run>,
  usable: Usable<Run> = isFinished,
): Promise<Run> {
  if (await isFile(name)) return readRun(name, kinds);
  if (isLast(name)) return lastRun(kinds, usable);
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

async function lastRun<Run extends Envelope>(kinds: Kinds<Run>, usable: Usable<Run>): Promise<Run> {
  const run = await firstOf(storedRuns(kinds), usable);
  if (run) return run;
  const fix = "`llamatach runs` lists the runs, and `llamatach tune MODEL` makes one.";
  throw new InputError("run-not-found", "No run has finished yet that this command can use.", fix);
}

export async function firstOf<Run>(
  runs: AsyncIterable<Run>,
  usable: Usable<Run>,
): Promise<Run | undefined> {
  for await (const run of runs) if (usable(run)) return run;
  return undefined;
}

/** Newest first, without those that cannot be read. */
export async function* storedRuns<Run extends Envelope>(kinds: Kinds<Run>): AsyncGenerator<Run> {
  const ids = await storedIds();
  // An id holds only the second in which its run began.
  const secondOf = (id: string = ""): string => id.replace(/-\w*$/, "");
  let batch: Run[] = [];
  for (const [index, id] of ids.entries()) {
    const run = await readRun(runPath(id), kinds).catch(() => null);
    if (run) batch.push(run);
    if (secondOf(id) === secondOf(ids[index + 1])) continue;
    yield* batch.sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
    batch = [];
  }
}

/** As `findRun`, but a file may be llama-dyno's or llama-bench's. */
export async function findRecord<Run extends Envelope>(
  name: string,
  kinds: Kinds<Run>,
  usable?: Usable<Run>,
): Promise<Run | ImportedRun> {
  return (await isFile(name)) ? readRecord(name, kinds) : findRun(name, kinds, usable);
}
