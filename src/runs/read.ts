import { readFile, stat } from "node:fs/promises";
import { InputError, messageOf } from "../core/errors.ts";
import { formatBytes, MIB } from "../core/units.ts";
import { FORMAT, type Run } from "./run.ts";

/** A thorough tune is about 50 KiB. */
const MAX_RUN_BYTES: number = 16 * MIB;
const HOW_TO_GET_ONE = "Give the id of a run, or a file written by `llamatach tune --json`.";

/** Reads a run whole, with any fields that a later release added. */
export async function readRun(path: string): Promise<Run> {
  const refuse = (cause: string, fix: string = HOW_TO_GET_ONE): InputError =>
    new InputError("run-unreadable", `${path} is not a run that can be read. ${cause}`, fix);
  let value: unknown;
  try {
    const { size } = await stat(path);
    if (size > MAX_RUN_BYTES) throw new Error(`It is over ${formatBytes(MAX_RUN_BYTES)}.`);
    value = JSON.parse(decode(await readFile(path)));
  } catch (error) {
    throw refuse(error instanceof SyntaxError ? "It is not whole JSON." : messageOf(error));
  }
  const format = (value as { format?: unknown } | null)?.format;
  if (typeof format === "number" && format > FORMAT) {
    throw refuse(`Its format is ${format}, and this release reads ${FORMAT}.`, "Update llamatach.");
  }
  const problem = (await import("./schema.ts")).runProblem(value);
  if (problem) throw refuse(problem);
  return value as Run;
}

/** Windows PowerShell's `>` writes UTF-16. The decoder drops a byte order mark. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff && bytes.length % 2 === 0) bytes.swap16();
  const wide = bytes[0] === 0xff && bytes[1] === 0xfe;
  return new TextDecoder(wide ? "utf-16le" : "utf-8").decode(bytes);
}
