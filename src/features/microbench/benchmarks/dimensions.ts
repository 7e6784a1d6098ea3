/** The formats and shapes that the benchmarks take from a model. */
import { Hyperparameters } from "../../../model/hyperparameters.ts";
import type { Model } from "../../../model/model.ts";
import { roleOf, tiedOutput } from "../../../model/tensor-roles.ts";

export interface Matrix {
  /** In lower case. */
  format: string;
  columns: number;
  rows: number;
  /** The output matrix multiplies only the last token of a prompt. */
  inLayer: boolean;
}

export interface Dimensions {
  embedding: number;
  feedForward: number;
  heads: number;
  context: number;
  /** `null` without a model, when every format is timed. */
  matrices: Matrix[] | null;
}

/** Llama 3 8B's, and Mistral 7B's. */
export const DEFAULT_DIMENSIONS: Dimensions = {
  embedding: 4096,
  feedForward: 14336,
  heads: 32,
  context: 4096,
  matrices: null,
};

/** Anything narrower is a convolution or a gate. */
const MIN_SIDE = 32;

export function dimensionsOf({ metadata, tensors, summary }: Model): Dimensions {
  const header = new Hyperparameters(metadata);
  const tied = tiedOutput(tensors);
  const matrices = tensors.flatMap((tensor) => {
    const { kind } = roleOf(tensor);
    const [columns = 0, rows = 0] = tensor.shape;
    const inLayer = kind === "layer" || kind === "experts";
    const multiplied = inLayer || kind === "output" || tensor === tied;
    return multiplied && Math.min(columns, rows) >= MIN_SIDE
      ? { format: tensor.type, columns, rows, inLayer }
      : [];
  });
  const embedding = header.count("embedding_length") || DEFAULT_DIMENSIONS.embedding;
  return {
    embedding,
    feedForward:
      header.count("expert_feed_forward_length") ||
      header.count("feed_forward_length") ||
      4 * embedding,
    heads: header.count("attention.head_count") || 1,
    context: Math.min(
      summary.contextLimit || DEFAULT_DIMENSIONS.context,
      DEFAULT_DIMENSIONS.context,
    ),
    matrices: [...new Map(matrices.map((one) => [JSON.stringify(one), one])).values()],
  };
}
