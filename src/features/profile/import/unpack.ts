/** A file's bytes, unpacked, and as UTF-8 if they are text. */
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { systemCode } from "../../../system/errors.ts";
import { KIB } from "../../../system/units.ts";
import type { Target } from "../../../system/target/target.ts";

type Bytes = AsyncIterable<Buffer>;

export interface Peeked {
  /** The first bytes. Fewer than were asked for are all that there is. */
  head: Buffer;
  /** From the start. */
  bytes: Bytes;
}

export interface Unpacked extends Peeked {
  compressed: boolean;
}

/** What unpacking may report. */
export interface UnpackHandlers {
  onCutShort(): void;
  refuse(cause: string, fix: string): Error;
}

const GZIP = Buffer.from([0x1f, 0x8b]);
const ZSTD = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);
const MAGIC_BYTES = 8;
const COPY_AGAIN = "Copy or compress it again.";

export async function peek(source: Bytes, lengthBytes: number): Promise<Peeked> {
  const iterator = source[Symbol.asyncIterator]();
  const taken: Buffer[] = [];
  for (let size = 0; size < lengthBytes; ) {
    const next = await iterator.next();
    if (next.done) break;
    taken.push(next.value);
    size += next.value.length;
  }
  const head = Buffer.concat(taken);
  async function* bytes(): Bytes {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head: head.subarray(0, lengthBytes), bytes: bytes() };
}

export async function unpack(
  target: Target,
  source: Bytes,
  handlers: UnpackHandlers,
): Promise<Unpacked> {
  const { head, bytes } = await peek(source, MAGIC_BYTES);
  const starts = (magic: Buffer): boolean => head.subarray(0, magic.length).equals(magic);
  const inner = starts(GZIP)
    ? gunzip(bytes, handlers)
    : starts(ZSTD) && unzstd(target, bytes, handlers);
  if (!inner) return { head, bytes, compressed: false };
  return { ...(await peek(inner, MAGIC_BYTES)), compressed: true };
}

async function* gunzip(bytes: Bytes, handlers: UnpackHandlers): Bytes {
  const unpacker = createGunzip({ chunkSize: 256 * KIB });
  // A failure on either side ends the unpacker with it.
  pipeline(Readable.from(bytes, { objectMode: false }), unpacker).catch(() => {});
  try {
    yield* unpacker;
  } catch (error) {
    const code = systemCode(error) ?? "";
    if (code === "Z_BUF_ERROR") handlers.onCutShort();
    else
      throw code.startsWith("Z_") ? handlers.refuse("is a damaged gzip file", COPY_AGAIN) : error;
  }
}

/** heaptrack writes it, and Node 20 cannot read it. */
async function* unzstd(target: Target, bytes: Bytes, handlers: UnpackHandlers): Bytes {
  const child = target.spawn({ argv: ["zstd", "-dc"], env: { LC_ALL: "C" } });
  let errors = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (errors += text));
  pipeline(bytes, child.stdin).catch(() => {});
  try {
    yield* child.stdout;
    const { code, startError } = await child.exited;
    if (startError)
      throw handlers.refuse("is compressed with zstd", "Install zstd, which unpacks it.");
    if (/premature end/.test(errors)) handlers.onCutShort();
    else if (code !== 0) throw handlers.refuse("is a damaged zstd file", COPY_AGAIN);
  } finally {
    child.kill();
  }
}

/** Without a byte order mark. Windows PowerShell's `>` writes UTF-16. */
export async function* asUtf8({ head, bytes }: Peeked): Bytes {
  const mark = head.toString("hex", 0, 3);
  const wide = mark.startsWith("fffe") ? "utf-16le" : mark.startsWith("feff") && "utf-16be";
  const decoder = wide && new TextDecoder(wide);
  let skip = mark === "efbbbf" ? 3 : 0;
  for await (const chunk of bytes) {
    yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk.subarray(skip);
    skip = 0;
  }
}
