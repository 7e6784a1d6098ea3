/** Cuts a stream into whole lines. */
import type { Warning } from "../../../system/events.ts";
import { MAX_LINE_BYTES } from "./limits.ts";

export const NEWLINE = 10;
export const SPACE = 32;
const QUOTED_CHARS = 60;

/** Takes bytes that end with a newline. They are valid only during the call. */
export type LineFeed = (lines: Buffer) => void;

/** Lines that could not be read. */
export class Skipped {
  private count = 0;
  private first = "";

  add(line: string): void {
    if (this.count++ === 0) this.first = line.trim().slice(0, QUOTED_CHARS);
  }

  warnings(): Warning[] {
    if (this.count === 0) return [];
    const quoted = JSON.stringify(this.first.replace(/\p{Cc}/gu, " "));
    const message =
      this.count === 1
        ? `Skipped 1 malformed line: ${quoted}.`
        : `Skipped ${this.count} malformed lines. The first starts ${quoted}.`;
    return [{ id: "malformed-lines", message }];
  }
}

export async function feedLines(
  chunks: AsyncIterable<Buffer>,
  feed: LineFeed,
  skipped: Skipped,
): Promise<void> {
  let started: Buffer[] = [];
  let startedBytes = 0;
  const hold = (part: Buffer): void => {
    if (startedBytes <= MAX_LINE_BYTES) started.push(part);
    startedBytes += part.length;
  };
  const complete = (rest: Buffer): void => {
    hold(rest);
    if (startedBytes <= MAX_LINE_BYTES) feed(Buffer.concat(started));
    else skipped.add(Buffer.concat(started, QUOTED_CHARS).toString());
    started = [];
    startedBytes = 0;
  };
  for await (const whole of chunks) {
    for (let at = 0; at < whole.length; at += MAX_LINE_BYTES) {
      const chunk = whole.subarray(at, at + MAX_LINE_BYTES);
      const end = chunk.lastIndexOf(NEWLINE) + 1;
      const start = startedBytes > 0 ? chunk.indexOf(NEWLINE) + 1 : 0;
      if (start > 0) complete(chunk.subarray(0, start));
      if (start < end) feed(chunk.subarray(start, end));
      if (end < chunk.length) hold(chunk.subarray(end));
    }
  }
  if (startedBytes > 0) complete(Buffer.from("\n"));
}

/** For formats that are small enough to be read as strings. Lines come without trailing space. */
export function eachLine(take: (line: string) => void): LineFeed {
  return (lines) => {
    // A slice of one long string would keep all of it alive.
    for (let start = 0; start < lines.length; ) {
      const end = lines.indexOf(NEWLINE, start);
      take(lines.toString("utf8", start, end).trimEnd());
      start = end + 1;
    }
  };
}

export function isDigit(byte: number): boolean {
  return byte >= 48 && byte <= 57;
}

export function skipSpace(view: DataView, start: number, end: number): number {
  let at = start;
  while (at < end && view.getUint8(at) <= SPACE) at++;
  return at;
}

export function trimmedEnd(view: DataView, start: number, end: number): number {
  let at = end;
  while (at > start && view.getUint8(at - 1) <= SPACE) at--;
  return at;
}

export function cutShort(what: string): Warning {
  return { id: "file-cut-short", message: `The file is cut short: ${what}.` };
}
