import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { expect, test } from "vitest";
import { toHalf } from "../../src/model/gguf/half.ts";
import { writeGguf } from "../../src/model/gguf/write.ts";
import { tempFolder } from "../support/folders.ts";

test("Hugging Face's reader finds the metadata, the data and the holes", async () => {
  const path = join(tempFolder(), "new folder", "model.gguf");
  const words = Array.from({ length: 9000 }, (_, index) => `слово${index}`);
  await writeGguf(path, {
    metadata: {
      "general.alignment": 64,
      text: "héllo",
      flag: true,
      share: 0.5,
      absent: undefined,
      large: { type: "u64", value: 2 ** 40 },
      signed: { type: "i16", value: [-1, 2] },
      words: { type: "string", value: words },
    },
    tensors: [
      { name: "hole", type: "q8_0", shape: [32, 3] },
      { name: "data", type: "i8", shape: [3], data: () => [Buffer.of(1, 2), Buffer.of(3)] },
    ],
  });

  const { metadata, tensorInfos, tensorDataOffset } = await gguf(path, { allowLocalFile: true });
  expect(metadata).toMatchObject({ version: 3, text: "héllo", flag: true, share: 0.5 });
  expect(metadata).toMatchObject({ large: 2n ** 40n, signed: [-1, 2], words });
  expect(metadata).not.toHaveProperty("absent");
  expect(tensorInfos).toMatchObject([
    { name: "hole", dtype: 8, shape: [32n, 3n], offset: 0n },
    { name: "data", offset: 128n },
  ]);
  const data = readFileSync(path).subarray(Number(tensorDataOffset));
  expect(data).toEqual(Buffer.concat([Buffer.alloc(128), Buffer.of(1, 2, 3)], 192));
});

test.each([
  ["too little data", { type: "f32", shape: [2], data: () => [Buffer.alloc(4)] }, /needs 8 bytes/],
  ["a part of a block", { type: "q4_k", shape: [32] }, /multiple of 256/],
  ["an unknown type", { type: "q9", shape: [32] }, /no type q9/],
])("%s leaves no file", async (_, tensor, message) => {
  const folder = tempFolder();
  const input = { metadata: {}, tensors: [{ name: "t", ...tensor }] };
  await expect(writeGguf(join(folder, "m.gguf"), input)).rejects.toThrow(message);
  expect(readdirSync(folder)).toEqual([]);
});

test("every half-precision number keeps its bits, and ties go to the even one", () => {
  const valueOf = (bits) =>
    bits < 1024 ? bits * 2 ** -24 : (1024 + (bits % 1024)) * 2 ** ((bits >> 10) - 25);
  const wrong = Array.from({ length: 0x7c00 }, (_, bits) => bits).filter(
    (bits) =>
      toHalf(valueOf(bits)) !== bits ||
      toHalf(-(valueOf(bits) + valueOf(bits + 1)) / 2) !== 0x8000 + bits + (bits % 2),
  );
  expect(wrong).toEqual([]);
});
