import { PassThrough, Readable } from "node:stream";
import { MIB } from "../../../system/units.ts";

const MAX_KEPT_BYTES: number = 64 * MIB;

/** Gives a program's second run the input that its first one got. */
export class Replay {
  readonly first: PassThrough = new PassThrough();
  readonly #source: NodeJS.ReadableStream;
  readonly #chunks: Buffer[] = [];
  #sizeBytes = 0;

  constructor(source: NodeJS.ReadableStream) {
    this.#source = source;
    source.pipe(this.first);
    source.on("data", (chunk: Buffer | string) => {
      this.#sizeBytes += chunk.length;
      if (this.#sizeBytes <= MAX_KEPT_BYTES) this.#chunks.push(Buffer.from(chunk));
    });
  }

  /** `null` if there was too much to keep. */
  second(): Readable | null {
    this.#source.unpipe(this.first).pause();
    return this.#sizeBytes <= MAX_KEPT_BYTES ? Readable.from(this.#chunks) : null;
  }
}
