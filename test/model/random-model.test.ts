import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";
import { serve } from "./completion.ts";

const newPath = () => join(tempFolder(), "random.gguf");
async function written(options) {
  const path = newPath();
  await writeRandomModel(path, options);
  return path;
}

async function expectText(post) {
  const prompt = "Hello, мир 😀";
  const { tokens } = await post("/tokenize", { content: prompt });
  expect((await post("/detokenize", { tokens })).content.trim()).toBe(prompt);

  const reply = await post("/completion", { prompt, n_predict: 200, ignore_eos: true, seed: 1 });
  expect(reply.tokens_predicted).toBe(200);
  expect(reply.content).toMatch(/^[a-z., ]+$/);
  expect(new Set(reply.content.split(" ")).size).toBeGreaterThan(10);
}

test("the seed alone decides the bytes", async () => {
  const [a, b, c] = await Promise.all(
    [1, 1, 2].map(async (seed) => readFileSync(await written({ seed }))),
  );
  expect([a.equals(b), a.equals(c)]).toEqual([true, false]);
});

test("a sparse model takes only its header's space", async (context) => {
  need(context, process.platform !== "win32", "Windows fills the holes of a file");
  const stats = statSync(await written({ sparse: true, embedding: 4096, layers: 32 }));
  expect(stats.size).toBeGreaterThan(2e9);
  expect(stats.blocks * 512).toBeLessThan(1e6);
});

test("an abort leaves no file", async () => {
  const path = newPath();
  await expect(writeRandomModel(path, {}, { signal: AbortSignal.abort() })).rejects.toThrow(
    /abort/,
  );
  expect(readdirSync(dirname(path))).toEqual([]);
});

test.for([
  ["5649", { quant: "q4_0" }],
  ["6999", { quant: "q8_0", experts: 4 }],
  ["9222", {}],
  ["9222", { quant: "f16" }],
  ["v0.4.0", { experts: 8 }],
])("llama-server %s writes text with %j", async ([name, options], context) => {
  await expectText(await serve(build(context, name), await written(options)));
});
