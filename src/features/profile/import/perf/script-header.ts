/**
 * The line that starts a sample of `perf script`. A thread's name may hold anything, so the line is
 * read outwards from its time or, without one, from its event.
 *
 *     Web Content 4152/4160 [001] 75695.008865:   250000 cpu-clock:u:  7fa6d84 main+0x4 (/bin/a)
 */
import { ByteTable, type Entry, findByte } from "../byte-table.ts";
import { isDigit, SPACE, skipSpace, trimmedEnd } from "../lines.ts";

const COLON = 58;
const DOT = 46;
/** A thread's name has at most 15 bytes, or some more in a converted file. */
const LONGEST_START = 256;
/** Only its padding to ten columns tells a period from the id after a name such as `Worker 1`. */
const TIMELESS =
  /^(\s*\S.*?\s-?\d+(?:\/-?\d+)?(?:\s+\[-?\d+\])?)(?:\s(?=[ \d]{10}) *\d+)?\s+[A-Za-z]\S*:(?:\s|$)/;

/** Holds the fields of the line that it read last. */
export class HeaderReader {
  /** As `name id`. */
  thread = "";
  /** NaN without one. */
  seconds = 0;
  period = 1;
  /** Empty without one. */
  event = "";
  /** Where the rest of the line starts: the sampled frame, a tracepoint's fields or a record. */
  rest = 0;

  private readonly threads = new ByteTable<string>();
  private readonly events = new ByteTable<string>();
  private lastEvent: Entry<string> | null = null;

  read(bytes: Buffer, view: DataView, start: number, end: number): boolean {
    const near = Math.min(end, start + LONGEST_START);
    let colon = start - 1;
    let threadEnd = -1;
    while (threadEnd < 0 && (colon = findByte(view, COLON, colon + 1, near)) < near)
      threadEnd = view.getUint8(colon + 1) <= SPACE ? this.readTime(view, start, colon) : -1;
    let after = colon + 1;
    if (threadEnd < 0) {
      const thread = TIMELESS.exec(bytes.toString("latin1", start, near))?.[1];
      if (thread === undefined) return false;
      this.seconds = Number.NaN;
      after = threadEnd = start + thread.length;
    }
    const known =
      this.threads.find(view, start, threadEnd) ??
      this.threads.add(view, start, threadEnd, threadOf(bytes.toString("utf8", start, threadEnd)));
    this.thread = known.value;
    this.readEvent(bytes, view, this.readPeriod(view, after, end), end);
    return true;
  }

  /** Gives where the time before `colon` starts, or -1. */
  private readTime(view: DataView, start: number, colon: number): number {
    let digits = 0;
    let scale = 1;
    let perSecond = 0;
    let at = colon - 1;
    for (; at >= start; at--) {
      const byte = view.getUint8(at);
      if (isDigit(byte)) {
        digits += (byte - 48) * scale;
        scale *= 10;
      } else if (byte === DOT && perSecond === 0) perSecond = scale;
      else break;
    }
    if (perSecond < 1000 || (at >= start && view.getUint8(at) > SPACE)) return -1;
    this.seconds = digits / perSecond;
    return trimmedEnd(view, start, at + 1);
  }

  private readPeriod(view: DataView, start: number, end: number): number {
    const first = skipSpace(view, start, end);
    let period = 0;
    let at = first;
    for (; isDigit(view.getUint8(at)); at++) period = period * 10 + view.getUint8(at) - 48;
    // An address, which is padded to 16 columns, may have no letter either.
    const found = at > first && view.getUint8(at) <= SPACE && at - start < 16;
    this.period = found ? period : 1;
    return found ? skipSpace(view, at, end) : first;
  }

  private readEvent(bytes: Buffer, view: DataView, start: number, end: number): void {
    let known = this.lastEvent;
    if (
      !known ||
      !this.events.startsWith(view, start, end, known) ||
      view.getUint8(start + known.length) > SPACE
    ) {
      const stop = trimmedEnd(view, start, findByte(view, SPACE, start, end));
      known =
        stop > start && view.getUint8(stop - 1) === COLON
          ? (this.events.find(view, start, stop) ??
            this.events.add(view, start, stop, bytes.toString("utf8", start, stop - 1)))
          : null;
      this.lastEvent = known;
    }
    this.event = known ? known.value : "";
    this.rest = known ? skipSpace(view, start + known.length, end) : start;
  }
}

function threadOf(text: string): string {
  const named = text.trim().replace(/\s*\[-?\d+\]$/, "");
  return named.replace(/(?:^|\s+)(?:-?\d+\/)?(-?\d+)$/, " $1").trim() || "all";
}
