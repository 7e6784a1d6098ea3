import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import {
  type RandomModelOptions,
  writeRandomModel,
} from "../../src/model/synthetic/random-model.ts";
import { storePaths } from "../../src/system/store/paths.ts";

const SMALL = { layers: 8, embedding: 512, kvHeads: 4, vocabulary: 32_000, contextLimit: 4096 };

/** Seeded random weights in Q4_K. */
const SHAPES = {
  /** 58 million parameters. */
  dense: { ...SMALL, feedForward: 1536 },
  /** 8 experts with 2 active. */
  moe: { ...SMALL, feedForward: 768, experts: 8, activeExperts: 2 },
  /** Slow enough that a token takes over 10 ms on two cores. */
  slow: { ...SMALL, layers: 12, embedding: 2048, kvHeads: 8, feedForward: 5632 },
  /** A vocabulary of Gemma 3's size. */
  wordy: { layers: 2, vocabulary: 262_144, sparse: true },
  /** Over 100 GB, in holes. */
  vast: {
    layers: 60,
    embedding: 16_384,
    heads: 128,
    kvHeads: 8,
    feedForward: 53_248,
    vocabulary: 262_144,
    sparse: true,
  },
} satisfies Record<string, RandomModelOptions>;

/** The model's path. It is written on first use. */
export async function benchModel(name: keyof typeof SHAPES): Promise<string> {
  const folder = join(storePaths().models, "bench");
  const path = join(folder, `${name}.gguf`);
  await mkdir(folder, { recursive: true });
  if (!existsSync(path)) await writeRandomModel(path, { name, ...SHAPES[name] });
  return path;
}
