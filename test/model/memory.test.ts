import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cachePairProblem, cacheTypeProblem, hasAttention } from "../../src/model/attention.ts";
import { estimateMemory, expertLayers } from "../../src/model/memory.ts";
import { HOST, placeLayers } from "../../src/model/placement.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { tempFolder } from "../support/folders.ts";
import { USUAL_PLAN } from "./engine-figures.ts";
import { open } from "./opening.ts";
import { SHAPES } from "./shapes.ts";

const folder = tempFolder();
let made = 0;

async function written(write) {
  const path = join(folder, `${made++}.gguf`);
  await write(path);
  return open(path);
}
const llama = (options) => written((path) => writeRandomModel(path, { sparse: true, ...options }));
const estimate = (model, changes) => estimateMemory(model, { ...USUAL_PLAN, ...changes });
const sum = ({ host, devices }, part) => devices.reduce((all, use) => all + use[part], host[part]);

test.for([
  { ngl: 0, places: [HOST, HOST, HOST, HOST, HOST] },
  { ngl: 2, places: [HOST, HOST, HOST, 0, 0] },
  { ngl: 2, outputFirst: false, places: [HOST, HOST, 0, 0, HOST] },
  { ngl: 4, outputFirst: false, places: [0, 0, 0, 0, HOST] },
  { ngl: 5, outputFirst: false, places: [0, 0, 0, 0, 0] },
  { split: [], places: [HOST, HOST, HOST, HOST, HOST] },
  { split: [3, 2], places: [0, 0, 0, 1, 1] },
  { split: [0, 1], places: [1, 1, 1, 1, 1] },
  { split: [1, 0, 1], ngl: 4, places: [HOST, 0, 0, 2, 2] },
])("places four layers and the output as %j", ({ places, ...changes }) => {
  expect(placeLayers(4, { ...USUAL_PLAN, ...changes })).toEqual(places);
});

test("any placement moves weights and cache without losing or adding a byte", async () => {
  const model = await written(SHAPES.latent);
  const weightsBytes = model.tensors.reduce((all, tensor) => all + tensor.sizeBytes, 0);
  const { cacheBytes } = estimate(model, { split: [] }).host;
  const placements = fc.record({
    ngl: fc.nat(15),
    ncmoe: fc.nat(15),
    split: fc.array(fc.nat(30), { maxLength: 4 }),
    outputFirst: fc.boolean(),
  });
  fc.assert(
    fc.property(placements, (changes) => {
      const layout = estimate(model, changes);
      expect(layout.devices).toHaveLength(changes.split.length);
      expect(sum(layout, "weightsBytes")).toBe(weightsBytes);
      expect(sum(layout, "cacheBytes")).toBe(cacheBytes);
    }),
    { seed: 1 },
  );
});

test("a tied output is copied to the device, and shared on the host", async () => {
  const model = await written(SHAPES["sliding window"]);
  const added =
    sum(estimate(model, {}), "weightsBytes") - sum(estimate(model, { ngl: 0 }), "weightsBytes");
  expect(added).toBe(model.tensors.find(({ name }) => name === "token_embd.weight").sizeBytes);
});

test("the first device needs a compute buffer with no layers, unless the micro-batch is tiny", async () => {
  const model = await llama({});
  const [first, second] = estimate(model, { ngl: 0, split: [1, 1] }).devices;
  expect(first.weightsBytes).toBe(0);
  expect(first.computeBytes).toBeGreaterThan(0);
  expect(second.computeBytes).toBe(0);
  expect(estimate(model, { ngl: 0, ubatch: 16 }).devices[0].computeBytes).toBe(0);
});

test("a window that llama.cpp ignores saves nothing", async () => {
  const windowed = await llama({ metadata: { "llama.attention.sliding_window": 128 } });
  expect(estimate(windowed, {})).toEqual(estimate(await llama({}), {}));
});

test("layers for multi-token prediction are not loaded", async () => {
  const drafting = await llama({ layers: 3, metadata: { "llama.nextn_predict_layers": 1 } });
  const plain = await llama({ layers: 2 });
  expect(estimate(drafting, {})).toEqual(estimate(plain, {}));
  expect(drafting.summary.bytesPerToken).toBe(plain.summary.bytesPerToken);
});

test("lists the layers with experts", async () => {
  expect(expertLayers(await written((path) => SHAPES.latent(path, 4)))).toEqual([1, 2, 3]);
  expect(expertLayers(await llama({}))).toEqual([]);
});

test("only a purely recurrent model has no attention", async () => {
  expect(hasAttention(await written(SHAPES.hybrid))).toBe(true);
  expect(hasAttention(await written(SHAPES.recurrent))).toBe(false);
});

test("a quantised cache needs heads that divide into its blocks", async () => {
  const model = await llama({ metadata: { "llama.attention.value_length": 80 } });
  expect(cacheTypeProblem(model, "q8_0", "k")).toBeNull();
  expect(cacheTypeProblem(model, "f16", "v")).toBeNull();
  expect(cacheTypeProblem(model, "q4_0", "v")).toMatch(/head size of 80.*blocks of 32/);
  expect(cachePairProblem(model, "q8_0", "f16")).toBeNull();
});

test("latent attention needs one type for K and V", async () => {
  const model = await written(SHAPES.latent);
  expect(cachePairProblem(model, "q8_0", "q8_0")).toBeNull();
  expect(cachePairProblem(model, "q8_0", "f16")).toMatch(/same type/);
});
