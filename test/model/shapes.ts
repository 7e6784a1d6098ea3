import {
  deepseek2,
  GEMMA3,
  gemma3,
  gemma4,
  lfm2,
  looped,
  mamba,
  QWEN35,
  qwen35,
} from "../../bench/support/architectures.ts";
import { feedForward, writeShape } from "../../bench/support/shapes.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";

export { writeShape };

// Tensors stay under 128 MiB, the most that Mesa's software Vulkan device takes.
const writeSmall = (path, shape) => writeShape(path, { ...shape, vocabulary: 32768 });
const writeTiny = (path, shape) => writeShape(path, { ...shape, vocabulary: 512 });

const hybrid = (sizes, hidden) => ({
  ...qwen35(sizes, { feed_forward_length: hidden }, feedForward(sizes.width, hidden)),
  tied: true,
});

export const writeLooped = (path, layers, loops, width = 128) =>
  writeTiny(
    path,
    looped({ layers, width, count: width / 64, cached: 2, size: 64 }, 4 * width, loops),
  );

export const SHAPES = {
  dense: (path, layers = 12) =>
    writeRandomModel(path, {
      layers,
      embedding: 4096,
      feedForward: 14336,
      heads: 32,
      kvHeads: 8,
      vocabulary: 32000,
      contextLimit: 131072,
      sparse: true,
    }),

  moe: (path, layers = 12) =>
    writeRandomModel(path, {
      layers,
      embedding: 2048,
      feedForward: 768,
      heads: 16,
      kvHeads: 4,
      experts: 64,
      activeExperts: 8,
      vocabulary: 32000,
      contextLimit: 131072,
      sparse: true,
    }),

  "sliding window": (path, layers = 12) =>
    writeSmall(path, gemma3({ ...GEMMA3, layers }, 10240, 1024)),

  "shared caches": (path, layers = 12) =>
    writeSmall(path, gemma4(layers, 1536, { windowed: 4, full: 1 }, 0)),

  latent: (path, layers = 12) =>
    writeSmall(
      path,
      deepseek2(
        layers,
        { count: 16, key: 192, value: 128, dense: 10944 },
        { count: 32, used: 6, hidden: 1408, shared: 2 },
      ),
    ),

  hybrid: (path, layers = 12) => writeSmall(path, hybrid({ ...QWEN35, layers, mtp: false }, 9216)),

  convolutional: (path, layers = 12) =>
    writeSmall(
      path,
      lfm2(layers, { feed_forward_length: 8192 }, () => feedForward(2048, 8192)),
    ),

  recurrent: (path, layers = 12) => writeSmall(path, mamba(layers, 2560, 160)),
};

const TINY = { width: 64, count: 2, cached: 1, size: 64 };
const TINY_NET = { inner: 128, state: 32, groups: 2, rank: 4 };

/** Small enough to run. */
export const TINY_SHAPES = {
  "sliding window": (path) => writeTiny(path, gemma3({ ...TINY, layers: 6 }, 64, 16)),

  /** Four layers, and a fifth for multi-token prediction. */
  hybrid: (path) => writeTiny(path, hybrid({ ...TINY, layers: 4, net: TINY_NET, mtp: true }, 64)),

  recurrent: (path) => writeTiny(path, mamba(2, 64, 32)),
};
