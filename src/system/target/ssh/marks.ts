/** Cuts a stream at each `\0MARK NOTE\n` that the target's scripts print. */
export class MarkReader {
  readonly #mark: Buffer;
  /** What may be the start of a mark. */
  #held: Buffer = Buffer.alloc(0);

  constructor(mark: string) {
    this.#mark = Buffer.from(`\0${mark} `);
  }

  /** The bytes of `chunk` between marks, and each mark's note as text, in their order. */
  *read(chunk: Buffer): Generator<Buffer | string> {
    let rest = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    for (;;) {
      const start = rest.indexOf(this.#mark);
      const end = start < 0 ? -1 : rest.indexOf("\n", start);
      const plain = start < 0 ? this.#plainLength(rest) : start;
      if (plain > 0) yield rest.subarray(0, plain);
      if (end < 0) {
        this.#held = rest.subarray(plain);
        return;
      }
      yield rest.toString("utf8", start + this.#mark.length, end);
      rest = rest.subarray(end + 1);
    }
  }

  /** At the end of the stream, what turned out to be no mark. */
  get rest(): Buffer {
    return this.#held;
  }

  #plainLength(bytes: Buffer): number {
    const from = Math.max(0, bytes.length - this.#mark.length);
    const start = from + bytes.subarray(from).lastIndexOf(0);
    const tail = bytes.subarray(start);
    return start >= from && tail.equals(this.#mark.subarray(0, tail.length)) ? start : bytes.length;
  }
}
