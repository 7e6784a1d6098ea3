/** Text to a run. Each function throws `Unreadable`. */
import { benchCsvRows, benchJsonRows, isBenchRow } from "./import/bench-output.ts";
import { importDyno } from "./import/dyno.ts";
import { checkImported } from "./import/imported.ts";
import { importBench } from "./import/llama-bench.ts";
import { checkNesting, checkValues, Unreadable } from "./unreadable.ts";
import type { AnyRun } from "./measurement.ts";
import { FORMAT, type Run } from "./run.ts";
import { runProblem } from "./schema.ts";

const NOT_JSON = "It is not whole JSON.";
const OTHER_JSON = "It is JSON, but not llamatach's, llama-dyno's or llama-bench's.";

export function parseRun(text: string): Run {
  const value = parseJson(text);
  if (value === undefined) throw new Unreadable("unreadable", NOT_JSON);
  checkValues(value);
  return checkRun(value);
}

/** Most of a tune, and none of what a table shows of it. */
const NO_SEARCH = { trials: [], baseline: null, runnersUp: [], alternatives: [] } as const;
/** How a tune starts in the store and in a submission. */
const TUNE_START = /^\{\n {2}"format": \d+,\n {2}"kind": "tune",/;
/** No JSON string holds a line break, so in that layout the indent shows where a field ends. */
const TRIALS = /\n {2}"trials": \[\n.*?\n {2}\]/s;

/** `brief` drops a tune's search unchecked, which saves half of the time of reading it. */
export function parseRecord(text: string, brief: boolean = false): AnyRun {
  const short =
    brief && TUNE_START.test(text) ? parseJson(text.replace(TRIALS, '"trials": []')) : undefined;
  const value = short ?? parseJson(text);
  if (value === undefined) {
    const output = benchCsvRows(text) ?? benchJsonRows(text);
    if (output) return importBench(output.rows, output.damaged);
    if (text.trim() === "") throw new Unreadable("unreadable", "It is empty.");
    if (/^\s*[[{]/.test(text)) throw new Unreadable("unreadable", NOT_JSON);
    throw new Unreadable("foreign", "It is neither JSON nor llama-bench's CSV.");
  }
  const has = (key: string): boolean => typeof value === "object" && value !== null && key in value;
  const { format, kind } = (value ?? {}) as Record<string, unknown>;
  if (brief && kind === "tune") Object.assign(value as object, NO_SEARCH);
  checkValues(value);
  if (has("dyno_version") || has("winning_params")) return importDyno(value);
  const items = [value].flat();
  const rows = items.filter(isBenchRow);
  if (rows.length > 0) return importBench(rows, items.length - rows.length);
  if (!has("format") && !has("llamatach")) throw new Unreadable("foreign", OTHER_JSON);
  return format === FORMAT && kind === "imported" ? checkImported(value) : checkRun(value);
}

function parseJson(text: string): unknown {
  checkNesting(text);
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function checkRun(value: unknown): Run {
  const { format, kind } = (value ?? {}) as Record<string, unknown>;
  if (typeof format === "number" && format > FORMAT) {
    const cause = `Its format is ${format}, and this release reads ${FORMAT}.`;
    throw new Unreadable("newer-format", cause);
  }
  const problem = runProblem(value);
  if (problem?.startsWith("kind:") && typeof kind === "string") {
    const cause = `Its kind is ${JSON.stringify(kind.slice(0, 40))}, which this release does not read.`;
    throw new Unreadable("foreign", cause);
  }
  if (problem) throw new Unreadable("schema", problem);
  return value as Run;
}
