/** The formats and shapes that the benchmarks take from a model. */
import { Hyperparameters } from "../../../model/hyperparameters.ts";
import { layerTable } from "../../../model/layers.ts";
import type { Model } from "../../../model/model.ts";
import { roleOf, tiedOutput } from "../../../model/tensor-roles.ts";
import { distinct } from "../../../system/distinct.ts";

export interface Matrix {
  /** In lower case. */
  format: string;
  columns: number;
  rows: number;
  /** The output matrix multiplies only the last token of a prompt. */
  inLayer: boolean;
  /** How many such matrices the tensor holds, and how many a token uses. */
  experts: [all: number, used: number] | null;
}

export interface Dimensions {
  embedding: number;
  feedForward: number;
  heads: number;
  /** Of each kind of layer that attends: the sizes of a key and a value, the heads, and the cache's heads. */
  attention: number[][];
  context: number;
  /** `null` without a model, when every format is timed. */
  matrices: Matrix[] | null;
}

/** Llama 3 8B's, and Mistral 7B's. */
export const DEFAULT_DIMENSIONS: Dimensions = {
  embedding: 4096,
  feedForward: 14336,
  heads: 32,
  attention: [[128, 128, 32, 8]],
  context: 4096,
  matrices: null,
};

/** Anything narrower is a convolution or a gate. */
const MIN_SIDE = 32;

export function dimensionsOf(model: Model): Dimensions {
  const { metadata, tensors, summary } = model;
  const header = new Hyperparameters(metadata);
  const tied = tiedOutput(tensors);
  const matrices = tensors.flatMap((tensor) => {
    const { kind } = roleOf(tensor);
    const [columns = 0, rows = 0, stacked = 1] = tensor.shape;
    const used = Math.min(stacked, summary.activeExperts || 1);
    const experts: Matrix["experts"] = kind === "experts" && stacked > 1 ? [stacked, used] : null;
    const inLayer = kind === "layer" || kind === "experts";
    const multiplied = inLayer || kind === "output" || tensor === tied;
    return multiplied && Math.min(columns, rows) >= MIN_SIDE
      ? { format: tensor.type, columns, rows, inLayer, experts }
      : [];
  });
  const attention = layerTable(model).layers.flatMap(({ attention: one }) =>
    one?.keySize && one.cacheHeads
      ? [[one.keySize, one.valueSize || one.keySize, one.heads, one.cacheHeads]]
      : [],
  );
  const embedding = header.count("embedding_length") || DEFAULT_DIMENSIONS.embedding;
  return {
    embedding,
    feedForward:
      header.count("expert_feed_forward_length") ||
      header.count("feed_forward_length") ||
      4 * embedding,
    heads: header.count("attention.head_count") || 1,
    attention: distinct(attention),
    context: Math.min(
      summary.contextLimit || DEFAULT_DIMENSIONS.context,
      DEFAULT_DIMENSIONS.context,
    ),
    matrices: distinct(matrices),
  };
}
