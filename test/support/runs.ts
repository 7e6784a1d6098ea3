/** The readers of runs, given every kind. */
import { KINDS } from "../../src/features/runs/kind.ts";
import * as baselines from "../../src/runs/baselines.ts";
import * as parse from "../../src/runs/parse.ts";
import * as read from "../../src/runs/read.ts";
import { schemaOf } from "../../src/runs/kind.ts";

export const runSchema = schemaOf(KINDS);
export const parseRun = (text) => parse.parseRun(text, KINDS);
export const parseRecord = (text, brief?) => parse.parseRecord(text, KINDS, brief);
export const readRun = (path) => read.readRun(path, KINDS);
export const readRecord = (path) => read.readRecord(path, KINDS);
export const findBaseline = (name) => baselines.findBaseline(name, KINDS);

/** Why `value` is not a run, or `null`. */
export function runProblem(value) {
  try {
    parseRun(JSON.stringify(value));
    return null;
  } catch (error) {
    return error.message;
  }
}
