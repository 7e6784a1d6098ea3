/** Runs, and the files of other tools that can stand where a run does. */
import { findRun, isFile } from "./find.ts";
import type { AnyRun } from "./measurement.ts";
import { readWith } from "./read.ts";

const FIX =
  "Give the id or the file of a run, a llama-dyno report, or llama-bench's output as json, jsonl or csv.";

/** As `findRun`, but a file may be llama-dyno's or llama-bench's. */
export async function findRecord(name: string): Promise<AnyRun> {
  return (await isFile(name)) ? readRecord(name) : findRun(name);
}

/** The content decides what a file is, never its name. */
export async function readRecord(path: string): Promise<AnyRun> {
  return readWith((await import("./parse.ts")).parseRecord, path, FIX);
}
