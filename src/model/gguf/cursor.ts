import type { Target } from "../../system/target/target.ts";
import { formatBytes, KIB, MIB } from "../../system/units.ts";
import type { Shard } from "../model.ts";
import { corrupt, LIMITS, truncated } from "./limits.ts";
import { SCALARS, type Scalar } from "./types.ts";

/** Enough for the whole header of a later shard. */
export const FIRST_CHUNK_BYTES: number = 64 * KIB;
const CHUNK_BYTES = 4 * MIB;

/** Walks a file's header through one chunk at a time. `need` must cover every read. */
export class Cursor {
  readonly file: Shard;
  readonly #target: Target;
  #chunk: Buffer;
  #chunkOffset = 0;
  /** From the start of the chunk; past its end after a long skip. */
  #at = 0;

  constructor(file: Shard, target: Target, firstChunk: Buffer) {
    this.file = file;
    this.#target = target;
    this.#chunk = firstChunk;
  }

  get offset(): number {
    return this.#chunkOffset + this.#at;
  }

  holds(bytes: number): boolean {
    return this.#at + bytes <= this.#chunk.length;
  }

  /** Fetches the next `bytes`, or as many as the file has left. */
  async need(bytes: number): Promise<void> {
    const { offset } = this;
    const leftBytes = this.file.sizeBytes - offset;
    if (this.holds(Math.min(bytes, leftBytes))) return;
    this.#checkRoom(0);
    const length = Math.min(Math.max(bytes, CHUNK_BYTES), leftBytes);
    this.#chunk = await this.#target.read(this.file.path, offset, length);
    this.#chunkOffset = offset;
    this.#at = 0;
  }

  scalar({ id, bytes, format }: Scalar): number | boolean {
    const value = Number(this.#chunk[`read${format}`](this.#advance(bytes)));
    return id === SCALARS.bool.id ? value !== 0 : value;
  }

  u32(): number {
    return this.#chunk.readUInt32LE(this.#advance(4));
  }

  /** Exact up to 2^53, which is beyond every limit. */
  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  /** A 64-bit count of `what`, refused above `limit`. */
  count(what: string, limit: number): number {
    const count = this.u64();
    if (count <= limit) return count;
    throw corrupt(this.file.path, `it claims ${count} ${what}, and the limit is ${limit}`);
  }

  text(bytes: number): string {
    return this.#chunk.toString("utf8", this.#advance(bytes), this.#at);
  }

  skip(bytes: number): void {
    this.#checkRoom(bytes);
    this.#at += bytes;
  }

  /** A vocabulary and its merges are most of a header, so this loop sets the reader's speed. */
  async skipStrings(count: number): Promise<void> {
    let left = count;
    while (left > 0) {
      await this.need(8);
      this.skip(this.count("bytes in a string", LIMITS.headerBytes));
      left = this.#skipStringsInChunk(left - 1);
    }
    this.#checkRoom(0);
  }

  #skipStringsInChunk(count: number): number {
    const view = new DataView(this.#chunk.buffer, this.#chunk.byteOffset, this.#chunk.length);
    const last = view.byteLength - 8;
    let at = this.#at;
    let left = count;
    for (; left > 0 && at <= last; left--) {
      const next = at + 8 + view.getUint32(at, true);
      if (next > last || view.getUint32(at + 4, true) !== 0) break;
      at = next;
    }
    this.#at = at;
    return left;
  }

  /** Moves past `bytes`, and gives where in the chunk they start. */
  #advance(bytes: number): number {
    if (!this.holds(bytes)) throw truncated(this.file, null);
    this.#at += bytes;
    return this.#at - bytes;
  }

  #checkRoom(bytes: number): void {
    const end = this.offset + bytes;
    if (end > LIMITS.headerBytes) {
      throw corrupt(this.file.path, `it runs past the limit of ${formatBytes(LIMITS.headerBytes)}`);
    }
    if (end > this.file.sizeBytes) throw truncated(this.file, null);
  }
}
