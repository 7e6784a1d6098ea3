/** Files that pass a limit. */
import { gzipSync } from "node:zlib";
import { GIB, MIB } from "../../src/system/units.ts";
import { encodeHeader } from "../../src/model/gguf/encode.ts";
import { MAX_HEAP_NAMING_CHARS } from "../../src/features/profile/import/limits.ts";
import { MAX_RUN_BYTES } from "../../src/runs/read.ts";
import { elf } from "../fuzz/code.ts";
import { fixtures } from "../fuzz/parser.ts";
import { storedWith } from "../fuzz/profiles.ts";

export interface Excess {
  label: string;
  /** The file's path follows these. */
  words: readonly string[];
  /** What the refusal has to say. */
  says: RegExp;
  start(): Buffer | string;
  /** A hole makes it this long. */
  sizeBytes?: number;
}

const FROM = ["profile", "--from"];
const HEAP = "v 10400 3\nX ./a\n";

/** A GGUF header of one key, with a 64-bit number changed. A negative place is from its end. */
function gguf(at: number, value: number): Buffer {
  const { header } = encodeHeader({ words: { type: "string", value: [] } }, []);
  header.writeBigUInt64LE(BigInt(value), at < 0 ? header.length + at : at);
  return header;
}

/** gzip reads files that were joined as one. */
function unpacksTo(start: string, repeated: string, sizeBytes: number): Buffer {
  const piece = gzipSync(repeated.repeat(MIB / repeated.length));
  return Buffer.concat([gzipSync(start), ...Array.from({ length: sizeBytes / MIB }, () => piece)]);
}

export const EXCESSES: readonly Excess[] = [
  {
    label: "GGUF of 2^40 tensors",
    words: ["info"],
    says: /limit is 65536/,
    start: () => gguf(8, 2 ** 40),
    sizeBytes: 4 * GIB,
  },
  {
    label: "GGUF header over 128 MiB",
    words: ["info"],
    says: /limit of 128/,
    start: () => gguf(-8, 2 ** 24),
    sizeBytes: 4 * GIB,
  },
  {
    label: "Run of 4 GiB",
    words: ["report"],
    says: /over 16/,
    start: () => "{",
    sizeBytes: 4 * GIB,
  },
  {
    label: "Run nested 16 million deep",
    words: ["report"],
    says: /nested over/,
    start: () => "[".repeat(MAX_RUN_BYTES),
  },
  {
    label: "Run whose stacks unpack to 256 MiB",
    words: ["report", "--no-hash"],
    says: /stored profile are damaged/,
    start() {
      const run = JSON.parse(String(fixtures("runs/profile.json")[0])) as object;
      return JSON.stringify({ ...run, profile: storedWith(Buffer.alloc(256 * MIB)) });
    },
  },
  {
    label: "Text that unpacks to 4 GiB",
    words: FROM,
    says: /not in a format/,
    start: () => unpacksTo("", "yes\n", 4 * GIB),
  },
  {
    label: "heaptrack with 4 GiB of names",
    words: FROM,
    says: /more names and addresses/,
    start: () => unpacksTo(HEAP, `s 3a ${"x".repeat(58)}\n`, 128 * MAX_HEAP_NAMING_CHARS),
  },
  {
    label: "heaptrack with 130 million stacks",
    words: FROM,
    says: /more stacks/,
    start: () => unpacksTo(HEAP, "t 10 10\n", GIB),
  },
  {
    label: "ELF table of 2 GiB",
    words: ["mix"],
    says: /cut short or damaged/,
    start() {
      const file = elf(1);
      // The size of the loader's name.
      file.writeUInt32LE(2 * GIB, 64 + 56 + 32);
      return file;
    },
    sizeBytes: 4 * GIB,
  },
];
