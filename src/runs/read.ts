import { InputError } from "../core/errors.ts";
import { readText } from "../core/text-file.ts";
import { MIB } from "../core/units.ts";
import { FORMAT, type Run } from "./run.ts";

/** A thorough tune is about 50 KiB. */
const MAX_RUN_BYTES: number = 16 * MIB;
const HOW_TO_GET_ONE = "Give the id of a run, or a file written by `llamatach tune --json`.";

/** Reads a run whole, with any fields that a later release added. */
export async function readRun(path: string): Promise<Run> {
  const refuse = (cause: string, fix: string = HOW_TO_GET_ONE): InputError =>
    new InputError("run-unreadable", `${path} is not a run that can be read. ${cause}`, fix);
  const text = await readText(path, MAX_RUN_BYTES, refuse);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw refuse("It is not whole JSON.");
  }
  const format = (value as { format?: unknown } | null)?.format;
  if (typeof format === "number" && format > FORMAT) {
    throw refuse(`Its format is ${format}, and this release reads ${FORMAT}.`, "Update llamatach.");
  }
  const problem = (await import("./schema.ts")).runProblem(value);
  if (problem) throw refuse(problem);
  return value as Run;
}
