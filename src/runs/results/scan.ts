/** Reads thousands of files, and goes on past the bad ones. */
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { decodeText } from "../../core/text-file.ts";
import { formatBytes } from "../../core/units.ts";
import { storePaths } from "../../store/paths.ts";
import { storedIds } from "../find.ts";
import type { AnyRun } from "../measurement.ts";
import { parseRecord } from "../parse.ts";
import { MAX_RUN_BYTES, UPGRADE } from "../read.ts";
import { Unreadable } from "../unreadable.ts";
import { causeOf, walk } from "./walk.ts";

export interface Problem {
  /** From the folder that was read, with `/` between names. */
  file: string;
  reason: Unreadable["reason"] | "impossible" | "no-speeds" | "duplicate" | "private";
  message: string;
}

export interface Scanned {
  file: string;
  text: string;
  run: AnyRun;
}

/** A turn of the event loop for each file would cost more than reading it. */
const FILES_PER_TURN = 200;

/** The stored runs, newest first. */
export async function* scanStore(signal?: AbortSignal): AsyncGenerator<Scanned | Problem> {
  const files = (await storedIds()).map((id) => `${id}.json`);
  yield* scan(storePaths().runs, files, signal);
}

/** Beside a `results` folder, a file that is no result at all is taken for the repository's own. */
export async function* scanFolder(
  root: string,
  signal?: AbortSignal,
): AsyncGenerator<Scanned | Problem> {
  const { files, closed } = await walk(root, signal);
  for (const folder of closed) yield { ...folder, reason: "unreadable" };
  const submitted = (file: string): boolean => file.startsWith("results/");
  const repository = files.some(submitted);
  for await (const item of scan(root, files, signal)) {
    const beside = repository && !submitted(item.file);
    if (!(beside && "reason" in item && item.reason === "foreign")) yield item;
  }
}

async function* scan(
  root: string,
  files: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<Scanned | Problem> {
  for (const [index, file] of files.entries()) {
    if (index % FILES_PER_TURN === 0) await setImmediate(null, { signal });
    yield readOne(root, file);
  }
}

function readOne(root: string, file: string): Scanned | Problem {
  try {
    const text = textOf(join(root, file));
    return { file, text, run: parseRecord(text) };
  } catch (error) {
    if (!(error instanceof Unreadable)) {
      return { file, reason: "unreadable", message: `It cannot be read: ${causeOf(error)}.` };
    }
    const { reason, message } = error;
    return { file, reason, message: reason === "newer-format" ? `${message} ${UPGRADE}` : message };
  }
}

/** Opening a pipe would wait for ever, so the file is looked at first. */
function textOf(path: string): string {
  const facts = statSync(path);
  if (!facts.isFile()) throw new Unreadable("unreadable", "It is not a plain file.");
  if (facts.size > MAX_RUN_BYTES) {
    throw new Unreadable("unreadable", `It is over ${formatBytes(MAX_RUN_BYTES)}.`);
  }
  return decodeText(readFileSync(path));
}
