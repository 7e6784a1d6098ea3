/** A baseline is a copy of a finished run, kept under a name. */
import { join } from "node:path";
import { InputError } from "../system/errors.ts";
import { writePrivateJson } from "../system/store/whole-file.ts";
import { storePaths } from "../system/store/paths.ts";
import { findRecord, jsonStems, type Usable } from "./find.ts";
import { readRecord } from "./read.ts";
import type { Envelope } from "./run.ts";
import type { Kinds } from "./kind.ts";
import type { ImportedRun } from "./measurement.ts";
import { withoutSecrets } from "./redact/stored.ts";

// main, v1.2.0, feature/fast-rope
const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}\p{M}_.+@-]*(\/[\p{L}\p{N}_][\p{L}\p{N}\p{M}_.+@-]*)*$/u;
/** These name a file or the newest run. */
const TAKEN = /\.(jsonl?|csv|gguf)$|^last$/;
/** With each slash spelled out, and the suffix of a file being written, it fits a file's name. */
const MAX_NAME_BYTES = 100;
const SHOWN_NAMES = 10;

/** The name as it is kept, in lower case, since some file systems do not tell cases apart. */
export function baselineName(given: string): string {
  const name = normalName(given);
  if (NAME.test(name) && !TAKEN.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES)
    return name;
  throw new InputError(
    "bad-baseline-name",
    `A baseline cannot be named ${JSON.stringify(given.slice(0, 2 * MAX_NAME_BYTES))}.`,
    `Give a name such as main or feature/rope: up to ${MAX_NAME_BYTES} letters, digits and _ . + @ - /, and neither a file's name nor "last".`,
  );
}

export function saveBaseline(name: string, run: { status: "done" }): Promise<void> {
  return writePrivateJson(pathOf(baselineName(name)), withoutSecrets(run));
}

/** A baseline by its name, or else any run or file. `./main` is the file where both exist. */
export async function findBaseline<Run extends Envelope>(
  given: string,
  kinds: Kinds<Run>,
  { command = "bench", usable }: { command?: string; usable?: Usable<Run> | undefined } = {},
): Promise<Run | ImportedRun> {
  const stems = await jsonStems(storePaths().baselines);
  const names = stems.map((stem) => stem.replaceAll("%2F", "/").normalize()).sort();
  const name = normalName(given);
  if (names.includes(name)) return readRecord(pathOf(name), kinds);
  return findRecord(given, kinds, usable).catch((error: unknown) => {
    if (!(error instanceof InputError) || error.code !== "run-not-found" || name === "last")
      throw error;
    const more = names.length > SHOWN_NAMES ? ` and ${names.length - SHOWN_NAMES} more` : "";
    const saved =
      names.length > 0
        ? `The baselines are: ${names.slice(0, SHOWN_NAMES).join(", ")}${more}. `
        : "";
    throw new InputError(
      "run-not-found",
      `There is no baseline, run or file "${given}".`,
      `${saved}\`llamatach ${command} --save-baseline NAME\` saves one, and \`llamatach runs\` lists the runs.`,
    );
  });
}

export function normalName(given: string): string {
  return given.trim().normalize().toLowerCase();
}

function pathOf(name: string): string {
  return join(storePaths().baselines, `${name.replaceAll("/", "%2F")}.json`);
}
