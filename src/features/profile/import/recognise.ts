/** Tells the formats of text apart by their first lines. */
import { viewOf } from "./byte-table.ts";
import { isDtrace } from "./dtrace.ts";
import { isFolded } from "./folded.ts";
import { isHeaptrackData } from "./heaptrack-data.ts";
import type { ImportFormat } from "./imported.ts";
import { isMacSample } from "./mac-sample.ts";
import { parseFrame } from "./perf-frame.ts";
import { HeaderReader } from "./perf-header.ts";

const MOST_LINES = 5000;
/** A file that is no text has a zero among these. */
const BINARY_BYTES = 4096;
/** Most of their lines end with a number, as folded stacks do. */
const SUMMARY = /Performance counter stats for |Maximum resident set size \(|^heaptrack stats:/;

export type StreamedFormat = Exclude<ImportFormat, "perf-data" | "perf-stat" | "time">;

/** `null` leaves the summaries, which may stand anywhere in a file. */
export function recognise(head: Buffer, whole: boolean): StreamedFormat | null {
  const lines = head
    .toString()
    .split("\n", MOST_LINES)
    .map((line) => line.trimEnd());
  const cut = whole ? "" : (lines.pop() ?? "");
  if (isHeaptrackData(lines)) return "heaptrack";
  if (isMacSample(lines)) return "sample";
  if (isPerfScript(lines)) return "perf-script";
  if (isDtrace(lines)) return "dtrace";
  if (lines.some((line) => SUMMARY.test(line))) return null;
  if (head.subarray(0, BINARY_BYTES).includes(0)) return null;
  return isFolded(lines.length > 0 ? lines : [`${cut} 1`]) ? "folded" : null;
}

function isPerfScript(lines: readonly string[]): boolean {
  const header = new HeaderReader();
  return lines.some((line, index) => {
    const bytes = Buffer.from(`${line}\n`);
    if (line.startsWith("# ") || !header.read(bytes, viewOf(bytes), 0, bytes.length - 1))
      return false;
    const [rest, next = ""] = [bytes.toString("utf8", header.rest), lines[index + 1]];
    if (rest.startsWith("PERF_RECORD_") || parseFrame(rest)?.path || parseFrame(next)?.path)
      return true;
    // Without a path, only perf's padding tells a frame from a line of a log.
    return /^\t[ \da-f]{16} /.test(next) || /[:\d] +[ \da-f]{15}[\da-f] \S/.test(line);
  });
}
