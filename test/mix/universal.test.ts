import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { staticMix } from "../../src/features/mix/bases/static.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { compile, counts } from "./programs.ts";

test("a universal file for macOS keeps its functions", async (context) => {
  const text = "_other:\nret\n_scale:\nfmul v0.4s, v0.4s, v1.4s\nret\n";
  const flags = "-triple=arm64-apple-macos -filetype=obj";
  const path = await compile(context, "llvm-mc", { "a.s": text }, flags);
  const slice = readFileSync(path);
  // One slice: its CPU, subtype, offset, size and alignment.
  const head = Buffer.alloc(4096);
  for (const [index, word] of [0xcafebabe, 1, 0x0100000c, 0, 4096, slice.length, 12].entries())
    head.writeUInt32BE(word, 4 * index);
  writeFileSync(path, Buffer.concat([head, slice]));
  const { mix } = await staticMix(localTarget, path, { functions: ["scale"] });
  expect(counts(mix)).toEqual({ neon: 1, branch: 1 });
});
