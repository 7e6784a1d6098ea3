import type { Observed } from "../../system/events.ts";
import type { Metadata } from "../gguf/encode.ts";
import { type TensorInput, writeGguf } from "../gguf/write.ts";
import { MIN_VOCABULARY, RESERVED_TOKENS, vocabularyMetadata } from "./vocabulary.ts";
import { RandomWeights, type WeightType } from "./weights.ts";

/** Values of `general.file_type`. */
const FILE_TYPES = { f16: 1, q4_0: 2, q8_0: 7, q4_k: 14 } as const;
const HEAD_SIZE = 64;
const LOGIT_SPREAD = 5;

export interface RandomModelOptions {
  seed?: number;
  name?: string;
  layers?: number;
  /** With `q4_k`, this and `feedForward` are multiples of 256; with other quants, of 32. */
  embedding?: number;
  /** Of one expert, where there are experts. */
  feedForward?: number;
  /** By default, as many as make the head size 64. */
  heads?: number;
  kvHeads?: number;
  vocabulary?: number;
  contextLimit?: number;
  /** 0 for a dense model. */
  experts?: number;
  activeExperts?: number;
  quant?: keyof typeof FILE_TYPES;
  /** Leaves the weights as holes, so that a model of any size takes only its header's space. */
  sparse?: boolean;
  /** Adds keys or replaces them; `undefined` removes one. */
  metadata?: Metadata;
}

type Design = Required<RandomModelOptions>;

/**
 * Writes a `llama` model of seeded random weights, about 1 MB by default. Its speed is that of a
 * trained model of the same shape, and its text is nonsense.
 */
export async function writeRandomModel(
  path: string,
  options: RandomModelOptions = {},
  observed: Pick<Observed, "signal"> = {},
): Promise<void> {
  const design = withDefaults(options);
  if (design.vocabulary < MIN_VOCABULARY) {
    throw new RangeError(`vocabulary is ${design.vocabulary}, and must reach ${MIN_VOCABULARY}`);
  }
  const tensors = tensorsOf(design).map((tensor) =>
    design.sparse ? { ...tensor, data: undefined } : tensor,
  );
  await writeGguf(path, { metadata: metadataOf(design), tensors }, observed);
}

function withDefaults(options: RandomModelOptions): Design {
  const embedding = options.embedding ?? 256;
  const heads = options.heads ?? Math.ceil(embedding / HEAD_SIZE);
  const experts = options.experts ?? 0;
  return {
    seed: options.seed ?? 1,
    name: options.name ?? "Random weights",
    layers: options.layers ?? 2,
    embedding,
    feedForward: options.feedForward ?? 2 * embedding,
    heads,
    kvHeads: options.kvHeads ?? (heads % 2 === 0 ? heads / 2 : heads),
    vocabulary: options.vocabulary ?? 512,
    contextLimit: options.contextLimit ?? 8192,
    experts,
    activeExperts: options.activeExperts ?? Math.min(2, experts),
    quant: options.quant ?? "q4_k",
    sparse: options.sparse ?? false,
    metadata: options.metadata ?? {},
  };
}

function metadataOf(design: Design): Metadata {
  return {
    "general.architecture": "llama",
    "general.name": design.name,
    "general.file_type": FILE_TYPES[design.quant],
    "general.quantization_version": 2,
    "llama.block_count": design.layers,
    "llama.context_length": design.contextLimit,
    "llama.embedding_length": design.embedding,
    "llama.feed_forward_length": design.feedForward,
    "llama.attention.head_count": design.heads,
    "llama.attention.head_count_kv": design.kvHeads,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
    "llama.rope.dimension_count": design.embedding / design.heads,
    "llama.vocab_size": design.vocabulary,
    ...(design.experts > 0 && {
      "llama.expert_count": design.experts,
      "llama.expert_used_count": design.activeExperts,
    }),
    ...vocabularyMetadata(design.vocabulary),
    ...design.metadata,
  };
}

function tensorsOf(design: Design): TensorInput[] {
  const { embedding, feedForward, vocabulary, experts, quant } = design;
  const weights = new RandomWeights(design.seed);
  const kvWidth = (embedding / design.heads) * design.kvHeads;
  const keepsScale = 1 / Math.sqrt(embedding);
  // All layers together add less than the embedding holds, so routing keeps following the token.
  const damping = 1 / Math.sqrt(2 * design.layers);

  const matrix = (
    name: string,
    shape: number[],
    spread: number,
    type: WeightType = quant,
  ): TensorInput => ({
    name: `${name}.weight`,
    type,
    shape,
    data: (sizeBytes) => weights.pieces(type, spread, sizeBytes),
  });
  const norm = (name: string): TensorInput => ({
    name: `${name}.weight`,
    type: "f32",
    shape: [embedding],
    data: () => [new Uint8Array(new Float32Array(embedding).fill(1).buffer)],
  });

  const [suffix, stack] = experts > 0 ? ["_exps", [experts]] : ["", []];
  const layer = (blk: string): TensorInput[] => [
    norm(`${blk}.attn_norm`),
    matrix(`${blk}.attn_q`, [embedding, embedding], keepsScale),
    matrix(`${blk}.attn_k`, [embedding, kvWidth], keepsScale),
    matrix(`${blk}.attn_v`, [embedding, kvWidth], keepsScale),
    matrix(`${blk}.attn_output`, [embedding, embedding], keepsScale * damping),
    norm(`${blk}.ffn_norm`),
    ...stack.map((count) => matrix(`${blk}.ffn_gate_inp`, [embedding, count], keepsScale, "f32")),
    matrix(`${blk}.ffn_gate${suffix}`, [embedding, feedForward, ...stack], keepsScale),
    matrix(`${blk}.ffn_up${suffix}`, [embedding, feedForward, ...stack], keepsScale),
    matrix(
      `${blk}.ffn_down${suffix}`,
      [feedForward, embedding, ...stack],
      damping / Math.sqrt(feedForward),
    ),
  ];

  // llama-server fails a reply that is not UTF-8. Rows of zeros hold the logits of byte tokens at
  // 0, far below the best text tokens, so that they are never sampled.
  const output: TensorInput = {
    name: "output.weight",
    type: quant,
    shape: [embedding, vocabulary],
    *data(sizeBytes) {
      const silentBytes = (sizeBytes / vocabulary) * RESERVED_TOKENS;
      yield new Uint8Array(silentBytes);
      yield* weights.pieces(quant, LOGIT_SPREAD * keepsScale, sizeBytes - silentBytes);
    },
  };

  return [
    matrix("token_embd", [embedding, vocabulary], 1),
    ...Array.from({ length: design.layers }, (_, index) => layer(`blk.${index}`)).flat(),
    norm("output_norm"),
    output,
  ];
}
