/** Summaries without stacks. One file may hold several, after whatever the program printed. */
import { stripVTControlCharacters } from "node:util";
import { InputError } from "../../../system/errors.ts";
import { parseHeaptrackPrint } from "./heaptrack-print.ts";
import type { Imported } from "./imported.ts";
import { parsePerfStat } from "./perf-stat.ts";
import { parseTimeReport } from "./time.ts";

// "60,243.87",msec,task-clock,"60,243,870,000",100.00
const REWRITTEN_ROW =
  /^"?\d[\d.,' E+]{0,30}"?([,;\t])(?:msec)?\1(?:task-clock|cpu-clock|cycles|instructions)\b.{0,20}/m;

export function parseReports(output: string): Imported | null {
  // These are often copied from a terminal or a web page.
  const text = stripVTControlCharacters(output).replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ");
  const stat = parsePerfStat(text);
  const time = parseTimeReport(text);
  const heap = parseHeaptrackPrint(text);
  if (!stat.counters && !time && !heap) return refuseRewritten(text);
  return {
    format: stat.counters ? "perf-stat" : heap ? "heaptrack" : "time",
    profile: null,
    counters: stat.counters ?? time?.counters ?? null,
    peakResidentBytes: time?.peakResidentBytes ?? null,
    heap,
    warnings: stat.warnings,
  };
}

function refuseRewritten(text: string): null {
  const [row] = REWRITTEN_ROW.exec(text) ?? [];
  if (row === undefined) return null;
  const message = `This CSV of perf stat has numbers that perf did not write: ${JSON.stringify(row)}.`;
  const fix =
    "Give the file as `perf stat -x` wrote it. A spreadsheet groups and rounds its numbers.";
  throw new InputError("profile-rewritten", message, fix);
}
