/** A long list of numbers as a few short texts. */
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { KIB, MIB } from "../../../system/units.ts";

const PIECE_CHARS: number = 64 * KIB;
const MAX_UNPACKED_BYTES: number = 128 * MIB;
/** An even first byte starts twice a whole number, seven bits a byte. This one starts a double. */
const DOUBLE = 1;
const LARGEST = 1e100;

export class NumberWriter {
  private bytes: Buffer = Buffer.allocUnsafe(PIECE_CHARS);
  private length = 0;

  write(value: number): void {
    if (this.length + 9 > this.bytes.length)
      this.bytes = Buffer.concat([this.bytes], 2 * this.bytes.length);
    if (Number.isInteger(value) && value >= 0 && value < 2 ** 52) {
      let rest = 2 * value;
      for (; rest > 127; rest = Math.floor(rest / 128))
        this.bytes[this.length++] = (rest & 127) | 128;
      this.bytes[this.length++] = rest;
    } else {
      this.bytes[this.length] = DOUBLE;
      this.length = this.bytes.writeDoubleLE(value, this.length + 1);
    }
  }

  /** Only letters and digits, so that redaction finds no path or name in them. */
  pieces(): string[] {
    const params = { [constants.BROTLI_PARAM_QUALITY]: 4 };
    const text = brotliCompressSync(this.bytes.subarray(0, this.length), { params })
      .toString("base64url")
      .replaceAll("Z", "Z0")
      .replaceAll("-", "Z1")
      .replaceAll("_", "Z2");
    return Array.from({ length: Math.ceil(text.length / PIECE_CHARS) }, (_, index) =>
      text.slice(index * PIECE_CHARS, (index + 1) * PIECE_CHARS),
    );
  }
}

/** Throws where the text is damaged. */
export class NumberReader {
  private readonly bytes: Buffer;
  private at = 0;

  constructor(pieces: readonly string[]) {
    const text = pieces.join("").replaceAll("Z2", "_").replaceAll("Z1", "-").replaceAll("Z0", "Z");
    this.bytes = brotliDecompressSync(Buffer.from(text, "base64url"), {
      maxOutputLength: MAX_UNPACKED_BYTES,
    });
  }

  /** A count, a weight or an offset. */
  read(): number {
    const value = this.next();
    if (!(value >= 0 && value < LARGEST)) throw new RangeError(`${value} is out of range`);
    return value;
  }

  private next(): number {
    if (this.bytes[this.at] === DOUBLE) {
      this.at += 9;
      return this.bytes.readDoubleLE(this.at - 8);
    }
    let twice = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      if (byte === undefined) throw new RangeError("it ends early");
      twice += (byte & 127) * scale;
      if (byte < 128) return twice / 2;
    }
  }

  /** A whole number under `limit`. */
  readBelow(limit: number): number {
    const value = this.read();
    if (!(Number.isInteger(value) && value < limit))
      throw new RangeError(`${value} is out of range`);
    return value | 0;
  }
}
