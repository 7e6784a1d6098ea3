/** Where each function of an ELF file lies. A stripped file still tells, in its unwind index. */
import { demangle } from "../../profile/index.ts";
import { localTarget } from "../../../system/target/local.ts";
import type { Target } from "../../../system/target/target.ts";
import { type CodeFile, damaged } from "./code-file.ts";
import { codeSegments, type Elf, readPiece, SEGMENT, textAt, uint64 } from "./elf.ts";
import { hex, type Range, rangeAt } from "../instructions/instruction.ts";

export interface Span extends Range {
  /** As the linker spells it. */
  symbol: string | null;
}

const [SYMBOL_BYTES, FULL_TABLE, DYNAMIC_TABLE] = [24, 2, 11];
const [NO_TYPE, FUNCTION, INDIRECT_FUNCTION] = [0, 2, 10];
/** Version 1, then a count and a table of 32-bit values: all that linkers write. */
const UNWIND_INDEX_HEAD = 0x011b033b;

/** Sorted, and covering all the code: each span runs up to the next. */
export async function functionTable(target: Target, path: string, elf: Elf): Promise<Span[]> {
  const sections = elf.sections.filter(({ executable }) => executable);
  const code = (sections.length > 0 ? sections : codeSegments(elf)).sort(byStart);
  const [symbols, unwound] = await Promise.all([
    readSymbols(target, path, elf),
    readUnwindIndex(target, path, elf),
  ]).catch((error: unknown) => {
    throw error instanceof RangeError ? damaged(path) : error;
  });
  const starts = new Map<number, string | null>();
  for (const start of [...code.map((piece) => piece.start), ...unwound]) {
    if (!rangeAt(symbols, start)) starts.set(start, null);
  }
  // Of several names for one function, the shortest is the public one: `expf`, not `__expf`.
  for (const { start, symbol } of symbols) {
    if ((symbol?.length ?? 0) < (starts.get(start)?.length ?? Infinity)) starts.set(start, symbol);
  }
  const sorted = [...starts.keys()].sort((a, b) => a - b);
  return sorted.flatMap((start, index) => {
    const piece = rangeAt(code, start);
    if (!piece) return [];
    const end = Math.min(piece.end, sorted[index + 1] ?? Infinity);
    return { start, end, symbol: starts.get(start) ?? null };
  });
}

export function placeName(file: CodeFile, start: number): string {
  return `${file.name}+${hex(start)}`;
}

/** Spelled as a profile's frames are. */
export function namesOf(
  target: Target,
  file: CodeFile,
  spans: readonly Span[],
  signal?: AbortSignal,
): Promise<string[]> {
  const symbols = spans.map(({ symbol, start }) => symbol ?? placeName(file, start));
  return readableNames(target, symbols, signal);
}

/** Another machine may have no demangler, so this one tries first. */
export async function readableNames(
  target: Target,
  symbols: readonly string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const names = target.remote ? await demangle(localTarget, symbols, signal) : symbols;
  return demangle(target, names, signal);
}

function byStart(a: Range, b: Range): number {
  return a.start - b.start;
}

async function readSymbols(target: Target, path: string, { sections }: Elf): Promise<Span[]> {
  const table =
    sections.find(({ type }) => type === FULL_TABLE) ??
    sections.find(({ type }) => type === DYNAMIC_TABLE);
  const strings = table && sections[table.link];
  if (!table || !strings) return [];
  const [rows, names] = await Promise.all([
    readPiece(target, path, table),
    readPiece(target, path, strings),
  ]);
  const symbols: Span[] = [];
  for (let at = 0; at + SYMBOL_BYTES <= rows.length; at += SYMBOL_BYTES) {
    const info = rows.readUInt8(at + 4);
    const [type, exported] = [info & 15, info >> 4 !== 0];
    // Assembly often gives its entry points no type.
    const callable =
      type === FUNCTION || type === INDIRECT_FUNCTION || (type === NO_TYPE && exported);
    if (!callable || !sections[rows.readUInt16LE(at + 6)]?.executable) continue;
    const start = uint64(rows, at + 8);
    const symbol = textAt(names, rows.readUInt32LE(at)) || null;
    symbols.push({ start, end: start + uint64(rows, at + 16), symbol });
  }
  return symbols.sort(byStart);
}

async function readUnwindIndex(target: Target, path: string, elf: Elf): Promise<number[]> {
  const index = elf.segments.find(({ type }) => type === SEGMENT.unwindIndex);
  if (!index || index.end - index.start < 12) return [];
  const bytes = await readPiece(target, path, index);
  if (bytes.readUInt32BE(0) !== UNWIND_INDEX_HEAD) return [];
  const length = Math.min(bytes.readUInt32LE(8), (bytes.length - 12) >> 3);
  return Array.from({ length }, (_, row) => index.start + bytes.readInt32LE(12 + 8 * row));
}
