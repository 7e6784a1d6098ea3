import { join } from "node:path";
import type { Model } from "../../src/model/model.ts";
import { resolveModel } from "../../src/model/resolve.ts";
import {
  type RandomModelOptions,
  writeRandomModel,
} from "../../src/model/synthetic/random-model.ts";
import { localTarget } from "../../src/system/target/local.ts";

const LARGE = { kvHeads: 8, vocabulary: 128_256, contextLimit: 131_072 };

/** The shapes of well-known models. */
const SHAPES = {
  "gpt-2": {
    layers: 12,
    embedding: 768,
    feedForward: 2048,
    kvHeads: 12,
    vocabulary: 50_257,
    contextLimit: 1024,
    quant: "q8_0",
  },
  "dense-1b": { ...LARGE, layers: 16, embedding: 2048, feedForward: 8192, heads: 32 },
  "dense-8b": { ...LARGE, layers: 32, embedding: 4096, feedForward: 14_336, heads: 32 },
  "dense-14b": { ...LARGE, layers: 48, embedding: 5120, feedForward: 13_824, heads: 40 },
  "dense-32b": { ...LARGE, layers: 64, embedding: 5120, feedForward: 27_648, heads: 40 },
  "dense-32b-mtp": {
    ...LARGE,
    layers: 65,
    embedding: 5120,
    feedForward: 27_648,
    heads: 40,
    metadata: { "llama.nextn_predict_layers": 1 },
  },
  "moe-30b": {
    ...LARGE,
    layers: 48,
    embedding: 2048,
    feedForward: 768,
    heads: 16,
    kvHeads: 4,
    experts: 128,
    activeExperts: 8,
  },
} satisfies Record<string, RandomModelOptions>;

export type ModelName = keyof typeof SHAPES;

/** Writes a real header over a sparse file, which takes a few megabytes of disk. */
export async function makeModel(name: ModelName, folder: string): Promise<Model> {
  const path = join(folder, `${name}.gguf`);
  await writeRandomModel(path, { ...SHAPES[name], name, sparse: true });
  return openModel(path);
}

export async function openModel(path: string): Promise<Model> {
  return (await resolveModel(path, localTarget, {})).model;
}
