/** What a parser is to the fuzzer, and what it may not do. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { PassThrough, Readable } from "node:stream";
import { localTarget } from "../../src/system/target/local.ts";
import type { FileFacts, Target } from "../../src/system/target/target.ts";
import type { MUTATIONS } from "./mutate.ts";

export interface Parser {
  form: keyof typeof MUTATIONS;
  seeds: readonly Buffer[];
  /**
   * Gives the figures that it read. It refuses with a `LlamatachError` or with `null`. `turn` is
   * the input's number, by which slow steps can take turns.
   */
  read(input: Buffer, turn: number): unknown;
}

export type Parsers = Readonly<Record<string, Parser>>;

export const FIXTURES = new URL("../../test/fixtures/", import.meta.url);

export function fixtures(...paths: string[]): Buffer[] {
  return paths.map((path) => readFileSync(new URL(path, FIXTURES)));
}

/** A seed of each text, and of each object as JSON. */
export function seedsOf(...seeds: (string | object)[]): Buffer[] {
  return seeds.map((seed) => Buffer.from(typeof seed === "string" ? seed : JSON.stringify(seed)));
}

export function linesOf(input: Buffer): string[] {
  return input.toString().split(/\r?\n/);
}

/** Throws at the first number that is not finite, is below 0, or is a share above 1. */
export function checkFigures(value: unknown, field: string = "the result"): void {
  if (typeof value === "number") {
    const most = /share$/i.test(field) ? 1 + 1e-9 : Number.MAX_VALUE;
    if (!(value >= 0 && value <= most)) throw new Error(`Misread: ${field} is ${value}`);
  } else if (Array.isArray(value) || value instanceof Map) {
    for (const item of value.values()) checkFigures(item, field);
  } else if (typeof value === "object" && value !== null) {
    for (const key in value) checkFigures((value as Record<string, unknown>)[key], key);
  }
}

export function factsOf(content: Buffer): FileFacts {
  return {
    kind: "file",
    sizeBytes: content.length,
    modifiedMs: 0,
    executable: false,
    realPath: "/a",
  };
}

/** A machine on which every file holds `content`, and every program prints `printed`. */
export function holding(content: Buffer, printed: Buffer = Buffer.alloc(0)): Target {
  return {
    ...localTarget,
    stat: (paths) => Promise.resolve(paths.map(() => factsOf(content))),
    read(_path, offset, lengthBytes) {
      // A real read sets its buffer aside first, and takes no other numbers.
      const sound = [offset, lengthBytes].every((one) => Number.isSafeInteger(one) && one >= 0);
      if (!sound || lengthBytes > Math.max(content.length, 2 ** 24))
        return Promise.reject(new Error(`Asked for ${lengthBytes} bytes at ${offset}`));
      return Promise.resolve(Buffer.from(content.subarray(offset, offset + lengthBytes)));
    },
    spawn() {
      const stdout = Readable.from([printed], { objectMode: false });
      const exit = { code: 0, signal: null, startError: null };
      const exited = new Promise<typeof exit>((done) => stdout.once("close", () => done(exit)));
      const [stdin, stderr] = [new PassThrough().resume(), new PassThrough()];
      return { pid: null, stdin, stdout, stderr, exited, kill() {} };
    },
  };
}

let answer: Buffer;
let listening: Promise<URL> | undefined;

/** The address of our own server, which answers every request with `content` until the next call. */
export function serving(content: Buffer): Promise<URL> {
  answer = content;
  if (listening) return listening;
  const server = createServer((request, response) => {
    request.resume().once("end", () => response.end(answer));
  });
  server.on("connection", (socket) => socket.unref());
  server.listen(0, "127.0.0.1").unref();
  listening = once(server, "listening").then(
    () => new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
  );
  return listening;
}
