/** The headers of a 64-bit little-endian ELF file, from a few ranged reads. */
import type { Target } from "../../../system/target/target.ts";
import type { Range } from "../instructions/instruction.ts";

export interface Piece extends Range {
  type: number;
  /** Of its bytes in the file. */
  offset: number;
  executable: boolean;
}

export interface ElfSection extends Piece {
  name: string;
  /** For a table of symbols, the index of the section that holds their names. */
  link: number;
}

export interface Elf {
  segments: Piece[];
  sections: ElfSection[];
  buildId: string | null;
  /** The dynamic loader that it asks for. */
  interpreter: string | null;
  entry: number;
}

export const SEGMENT = { load: 1, interpreter: 3, note: 4, unwindIndex: 0x6474e550 } as const;
const [SEGMENT_BYTES, SECTION_BYTES, BUILD_ID_NOTE] = [56, 64, 3];
/** Far above any real table, so that a damaged size is refused and not allocated. */
const MAX_TABLE_BYTES = 2 ** 30;
/** A smaller piece is read without first asking for the file's size. */
const TRUSTED_BYTES = 2 ** 20;
/** Linkers write two or three. */
const MAX_NOTES = 16;
const MAX_NAME_BYTES = 16_384;

export function uint64(bytes: Buffer, at: number): number {
  return bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
}

/** Empty where it does not end. Names may overlap, so without a limit a small table gives a vast text. */
export function textAt(bytes: Buffer, at: number): string {
  const length = bytes.subarray(at, at + MAX_NAME_BYTES + 1).indexOf(0);
  return bytes.toString("utf8", at, at + Math.max(0, length));
}

/** Throws a `RangeError` if the file ends before the piece does. */
export async function readPiece(
  target: Target,
  path: string,
  { offset, start, end }: Range & { offset: number },
): Promise<Buffer> {
  if (end === start) return Buffer.alloc(0);
  const [file] = end - start > TRUSTED_BYTES ? await target.stat([path]) : [];
  const last = file?.sizeBytes ?? Number.MAX_SAFE_INTEGER;
  const sound = end - start < MAX_TABLE_BYTES && offset + end - start <= last;
  const bytes = sound ? await target.read(path, offset, end - start) : null;
  if (bytes?.length !== end - start) throw new RangeError("a table lies past the file's end");
  return bytes;
}

export async function readElf(target: Target, path: string, header: Buffer): Promise<Elf> {
  const rows = async (offsetAt: number, countAt: number, size: number): Promise<Buffer[]> => {
    const length = header.readUInt16LE(countAt);
    const table = { offset: uint64(header, offsetAt), start: 0, end: length * size };
    const bytes = await readPiece(target, path, table);
    return Array.from({ length }, (_, index) => bytes.subarray(index * size, (index + 1) * size));
  };
  const [segmentRows, sectionRows] = await Promise.all([
    rows(32, 56, SEGMENT_BYTES),
    rows(40, 60, SECTION_BYTES),
  ]);
  const segments = segmentRows.map(segmentOf);
  const sections = sectionRows.map(sectionOf);
  const read = (piece: Piece | undefined): Promise<Buffer> =>
    readPiece(target, path, piece ?? { offset: 0, start: 0, end: 0 });
  const [names, loader, notes] = await Promise.all([
    read(sections[header.readUInt16LE(62)]),
    read(segments.find(({ type }) => type === SEGMENT.interpreter)),
    Promise.all(
      segments
        .filter(({ type }) => type === SEGMENT.note)
        .slice(0, MAX_NOTES)
        .map(read),
    ),
  ]);
  return {
    segments,
    sections: sections.map(({ nameAt, ...rest }) => ({ ...rest, name: textAt(names, nameAt) })),
    buildId: notes.map(buildIdIn).find(Boolean) ?? null,
    interpreter: textAt(loader, 0) || null,
    entry: uint64(header, 24),
  };
}

export function codeSegments({ segments }: Elf): Piece[] {
  return segments.filter(({ type, executable }) => type === SEGMENT.load && executable);
}

/** The address of the code at this offset in the file. */
export function addressOf(elf: Elf, fileOffset: number): number | null {
  const segment = codeSegments(elf).find(
    ({ offset, start, end }) => fileOffset >= offset && fileOffset < offset + end - start,
  );
  return segment ? segment.start + fileOffset - segment.offset : null;
}

function segmentOf(row: Buffer): Piece {
  const start = uint64(row, 16);
  return {
    type: row.readUInt32LE(0),
    executable: (row.readUInt32LE(4) & 1) !== 0,
    offset: uint64(row, 8),
    start,
    end: start + uint64(row, 32),
  };
}

function sectionOf(row: Buffer): Omit<ElfSection, "name"> & { nameAt: number } {
  const start = uint64(row, 16);
  return {
    nameAt: row.readUInt32LE(0),
    type: row.readUInt32LE(4),
    executable: (row.readUInt32LE(8) & 4) !== 0,
    offset: uint64(row, 24),
    start,
    end: start + uint64(row, 32),
    link: row.readUInt32LE(40),
  };
}

function buildIdIn(notes: Buffer): string | null {
  const padded = (length: number): number => Math.ceil(length / 4) * 4;
  for (let at = 0; at + 12 <= notes.length; ) {
    const body = at + 12 + padded(notes.readUInt32LE(at));
    const length = notes.readUInt32LE(at + 4);
    if (notes.readUInt32LE(at + 8) === BUILD_ID_NOTE && textAt(notes, at + 12) === "GNU") {
      return notes.toString("hex", body, body + length);
    }
    at = body + padded(length);
  }
  return null;
}
