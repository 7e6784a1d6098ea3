/** Folded stacks, one to a line: `main;decode;matmul 42`. */
import type { Target } from "../../../../system/target/target.ts";
import type { Frame } from "../../data/profile.ts";
import { ProfileBuilder } from "../builder.ts";
import { ByteTable, type Entry, findByte, viewOf } from "../byte-table.ts";
import type { ImportOptions, Stacks } from "../imported.ts";
import { feedLines, NEWLINE, SPACE, skipSpace, trimmedEnd } from "../lines.ts";
import { frameOf, KERNEL, libraryName } from "../names.ts";

const SEMICOLON = 59;
const COUNT = /^\d{1,15}(?:\.\d+)?$/;
const COMMENT = /^(?:#(?:\s|$)|\/\/)/;

/** Any sentence may end with a number, so most lines must, and either all do or one has two frames. */
export function isFolded(lines: readonly string[]): boolean {
  const filled = lines.filter((line) => line !== "" && !COMMENT.test(line));
  const counted = filled.filter((line) => /\S\s+\d+(?:\.\d+)?$/.test(line.slice(-64)));
  const nested = counted.some((line) => /\S;\S/.test(line));
  if (nested) return 4 * counted.length >= filled.length;
  return (
    filled.length > 0 && filled.every((line) => /^\S*[^\s\d]\S*\s+\d+$/.test(line.slice(-4096)))
  );
}

export async function readFolded(
  target: Target,
  chunks: AsyncIterable<Buffer>,
  options: ImportOptions,
): Promise<Stacks> {
  const builder = new ProfileBuilder();
  const names = new ByteTable<number>();
  const thread = builder.thread("all");

  const pushFrames = (bytes: Buffer, view: DataView, start: number, end: number): void => {
    let previous: Entry<number> | null = null;
    for (let at = start; at < end; ) {
      let entry: Entry<number> | null = previous && previous.next;
      let stop = at + (entry?.length ?? 0);
      if (!entry || !endsFrame(view, stop, end) || !names.startsWith(view, at, end, entry)) {
        stop = frameEnd(bytes, view, at, end);
        entry = names.find(view, at, stop);
        const name = entry ? "" : bytes.toString("utf8", at, stop);
        entry ??= names.add(view, at, stop, builder.frame(foldedFrame(name.trim())));
        if (previous) previous.next = entry;
      }
      builder.push(entry.value);
      previous = entry;
      at = stop + 1;
    }
  };

  const readLine = (bytes: Buffer, view: DataView, start: number, end: number): void => {
    let gap = end;
    while (gap > start && view.getUint8(gap - 1) > SPACE) gap--;
    if (COMMENT.test(bytes.toString("latin1", start, Math.min(end, start + 2)))) return;
    const digits = bytes.toString("latin1", gap, end);
    if (gap === start || !COUNT.test(digits))
      return builder.skipped.add(bytes.toString("utf8", start, end));
    const count = Number(digits);
    if (count === 0) return;
    pushFrames(bytes, view, start, trimmedEnd(view, start, gap));
    builder.count(thread, Math.max(1, Math.round(count)), count);
  };

  const feed = (bytes: Buffer): void => {
    const view = viewOf(bytes);
    for (let at = 0; at < bytes.length; ) {
      const newline = bytes.indexOf(NEWLINE, at);
      const start = skipSpace(view, at, newline);
      if (start < newline) readLine(bytes, view, start, trimmedEnd(view, start, newline));
      at = newline + 1;
    }
  };
  await feedLines(chunks, feed, builder.skipped);
  return builder.finish(target, options.signal);
}

function endsFrame(view: DataView, at: number, end: number): boolean {
  if (at >= end) return at === end;
  return at >= 0 && view.getUint8(at) === SEMICOLON && view.getUint8(at + 1) !== SPACE;
}

/** The semicolon in Rust's `[u8; 32]` ends no frame. */
function frameEnd(bytes: Buffer, view: DataView, start: number, end: number): number {
  let at = findByte(view, SEMICOLON, start, end);
  while (at < end && /^ \w+\]/.test(spacedText(bytes, at + 1, end)))
    at = findByte(view, SEMICOLON, at + 1, end);
  return at;
}

function spacedText(bytes: Buffer, start: number, end: number): string {
  return bytes[start] === SPACE ? bytes.toString("latin1", start, Math.min(end, start + 32)) : "";
}

/** Folding tools mark kernel frames `name_[k]`, and write `[libc.so.6]` or ``libc.so.6`name``. */
function foldedFrame(text: string): Frame {
  const [, name = text, mark] = /^(.+)_\[([kjiw])\]$/s.exec(text) ?? [];
  if (mark === "k") return frameOf(name, KERNEL);
  const file = /^\[(\[[\w.]+\]|kernel|vdso|[\w+-]+\.[\w.+-]+)\]$/.exec(name)?.[1];
  if (file) return frameOf("", libraryName(/^(?:kernel|vdso)$/.test(file) ? name : file));
  const [, library, symbol = name] = /^([\w.+-]+)`([^`]+)$/.exec(name) ?? [];
  return frameOf(symbol, library ?? null);
}
