/** The layout of a perf.data file, from perf.data-file-format.txt and linux/perf_event.h. */
import { MIB } from "../../../../system/units.ts";
import type { Target } from "../../../../system/target/target.ts";
import { viewOf } from "../byte-table.ts";

const HEADER_BYTES = 104;
const [ATTR_SIZE_AT, ATTRS_AT, DATA_AT, FEATURES_AT] = [16, 24, 40, 72];
/** An offset and a size. */
const SECTION_BYTES = 16;
const MAX_METADATA_BYTES: number = 16 * MIB;
const PIECE_BYTES: number = 2 * MIB;

const [IP, TID, TIME, CALLCHAIN, ID, CPU, PERIOD, IDENTIFIER] = [
  0x1, 0x2, 0x4, 0x20, 0x40, 0x80, 0x100, 0x10000,
];
const NEEDED: number = IP | TID | TIME | PERIOD;
/** After the time, these end every record that is no sample. */
const TRAILING: number = ID | CPU | IDENTIFIER;
const SAMPLE_ID_ALL: number = 1 << 18;
const [SOFTWARE, DUMMY] = [1, 9];

/** A recording whose samples hold only a thread, a time, a period and addresses. */
export interface PlainRecording {
  path: string;
  /** All that is before the records, and all that is after them. */
  head: Buffer;
  tail: Buffer;
  dataBytes: number;
  /** Where a sample has these. */
  at: { pid: number; time: number; cpu: number | null; period: number };
  /** How far before its end any other record has its time. */
  timeFromEnd: number;
}

/** `null` for any other kind of recording, and for one that is not whole. */
export async function openPlain(target: Target, path: string): Promise<PlainRecording | null> {
  const [header, [facts]] = await Promise.all([
    target.read(path, 0, HEADER_BYTES),
    target.stat([path]),
  ]);
  if (header.length < HEADER_BYTES || header.toString("latin1", 0, 8) !== "PERFILE2") return null;
  const number = (at: number): number => readLong(viewOf(header), at);
  const [dataAt, dataBytes] = [number(DATA_AT), number(DATA_AT + 8)];
  const tailBytes = (facts?.sizeBytes ?? 0) - dataAt - dataBytes;
  const [attrBytes, attrsAt] = [number(ATTR_SIZE_AT), number(ATTRS_AT)];
  const attrsEnd = attrsAt + number(ATTRS_AT + 8);
  if (number(8) !== HEADER_BYTES || attrBytes < 64 || attrsEnd > dataAt) return null;
  if (dataBytes === 0 || tailBytes <= 0 || dataAt + tailBytes > MAX_METADATA_BYTES) return null;

  const head = await target.read(path, 0, dataAt);
  const types = new Set<number>();
  const trailers = new Set<number>();
  for (let at = attrsAt; at + attrBytes <= attrsEnd; at += attrBytes) {
    const type = readLong(viewOf(head), at + 24);
    if (!(head.readUInt32LE(at + 40) & SAMPLE_ID_ALL) || type >= 2 ** 31) return null;
    trailers.add(type & (TID | TIME | TRAILING));
    if (head.readUInt32LE(at) !== SOFTWARE || head.readUInt32LE(at + 8) !== DUMMY) types.add(type);
  }
  const [type = 0] = types;
  if (types.size > 1 || trailers.size > 1 || (type & ~(TRAILING | CALLCHAIN)) !== NEEDED)
    return null;

  const bytesOf = (fields: number): number => 8 * countBits(type & fields);
  const pid = 8 + bytesOf(IDENTIFIER | IP);
  const cpu = pid + bytesOf(TID | TIME | ID);
  const at = { pid, time: pid + 8, cpu: type & CPU ? cpu : null, period: cpu + bytesOf(CPU) };
  const tail = await target.read(path, dataAt + dataBytes, tailBytes);
  const features = featureCount(head);
  if (dataAt < HEADER_BYTES || features * SECTION_BYTES > tail.length) return null;
  for (let index = 0; index < features; index++)
    if (readLong(viewOf(tail), index * SECTION_BYTES) < dataAt + dataBytes) return null;
  return { path, head, tail, dataBytes, at, timeFromEnd: bytesOf(TIME | TRAILING) };
}

/** Gives whether every record was whole, and `take` accepted it. */
export async function eachRecord(
  target: Target,
  { path, head, dataBytes }: PlainRecording,
  take: (view: DataView, start: number, end: number) => boolean,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  for (let done = 0; done < dataBytes; ) {
    signal?.throwIfAborted();
    const length = Math.min(PIECE_BYTES, dataBytes - done);
    const view = viewOf(await target.read(path, head.length + done, length));
    let at = 0;
    while (at + 8 <= view.byteLength) {
      const end = at + view.getUint16(at + 6, true);
      if (end > view.byteLength) break;
      if (end < at + 8 || !take(view, at, end)) return false;
      at = end;
    }
    if (at === 0) return false;
    done += at;
  }
  return true;
}

/** The same file with other records. */
export function withRecords({ head, tail, dataBytes }: PlainRecording, records: Buffer): Buffer {
  const file = Buffer.concat([head, records, tail]);
  file.writeBigUInt64LE(BigInt(records.length), DATA_AT + 8);
  for (let index = 0; index < featureCount(head); index++) {
    const at = head.length + records.length + index * SECTION_BYTES;
    file.writeBigUInt64LE(file.readBigUInt64LE(at) - BigInt(dataBytes - records.length), at);
  }
  return file;
}

/** The tail starts with a section for each feature, which says where in the file that is. */
function featureCount(head: Buffer): number {
  return head.subarray(FEATURES_AT, HEADER_BYTES).reduce((sum, byte) => sum + countBits(byte), 0);
}

/** Exact up to 2^53. */
export function readLong(view: DataView, at: number): number {
  return view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;
}

function countBits(bits: number): number {
  return bits.toString(2).replaceAll("0", "").length;
}
