import type { Observed } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";
import type { Metadata } from "../gguf/encode.ts";
import { type TensorInput, writeGguf } from "../gguf/write.ts";
import { type Gpt2, type Gpt2Files, openGpt2 } from "./gpt2.ts";
import { quantiseQ8 } from "./q8.ts";
import { type FloatTensor, pieces, transposedPieces } from "./safetensors.ts";

const FILE_TYPES = { f32: 0, q8_0: 7 } as const;
const NORMAL_TOKEN = 1;
const CONTROL_TOKEN = 3;
const ROWS_PER_PIECE = 256;

/** Writes GPT-2 as a GGUF, a few megabytes at a time. The output layer is the embedding. */
export async function convertGpt2(
  files: Gpt2Files,
  path: string,
  target: Target,
  observed: Observed,
  type: keyof typeof FILE_TYPES = "q8_0",
): Promise<void> {
  const gpt2 = await openGpt2(files, target);
  const { config, tensor: source } = gpt2;
  const [rows, columns] =
    type === "f32" ? [unchanged, floatColumns] : [quantisedRows, quantisedColumns];

  const norm = (name: string, from: string): TensorInput[] => [
    unchanged(`${name}.weight`, source(`${from}.weight`)),
    unchanged(`${name}.bias`, source(`${from}.bias`)),
  ];
  const linear = (name: string, from: string): TensorInput[] => [
    columns(`${name}.weight`, source(`${from}.weight`)),
    unchanged(`${name}.bias`, source(`${from}.bias`)),
  ];
  const layer = (index: number): TensorInput[] => [
    ...norm(`blk.${index}.attn_norm`, `h.${index}.ln_1`),
    ...linear(`blk.${index}.attn_qkv`, `h.${index}.attn.c_attn`),
    ...linear(`blk.${index}.attn_output`, `h.${index}.attn.c_proj`),
    ...norm(`blk.${index}.ffn_norm`, `h.${index}.ln_2`),
    ...linear(`blk.${index}.ffn_up`, `h.${index}.mlp.c_fc`),
    ...linear(`blk.${index}.ffn_down`, `h.${index}.mlp.c_proj`),
  ];
  const tensors = [
    rows("token_embd.weight", source("wte.weight")),
    unchanged("position_embd.weight", source("wpe.weight")),
    ...Array.from({ length: config.n_layer }, (_, index) => layer(index)).flat(),
    ...norm("output_norm", "ln_f"),
  ];
  await writeGguf(path, { metadata: metadataOf(gpt2, FILE_TYPES[type]), tensors }, observed);
}

function metadataOf({ config, tokens, merges }: Gpt2, fileType: number): Metadata {
  const types = tokens.map((_, id) => (id === config.eos_token_id ? CONTROL_TOKEN : NORMAL_TOKEN));
  return {
    "general.architecture": "gpt2",
    "general.name": "GPT-2",
    "general.license": "mit",
    "general.file_type": fileType,
    "general.quantization_version": 2,
    "gpt2.block_count": config.n_layer,
    "gpt2.context_length": config.n_positions,
    "gpt2.embedding_length": config.n_embd,
    "gpt2.feed_forward_length": 4 * config.n_embd,
    "gpt2.attention.head_count": config.n_head,
    "gpt2.attention.layer_norm_epsilon": { type: "f32", value: config.layer_norm_epsilon },
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": { type: "string", value: tokens },
    "tokenizer.ggml.token_type": { type: "i32", value: types },
    "tokenizer.ggml.merges": { type: "string", value: merges },
    "tokenizer.ggml.bos_token_id": config.bos_token_id,
    "tokenizer.ggml.eos_token_id": config.eos_token_id,
    "tokenizer.ggml.add_bos_token": false,
  };
}

function unchanged(name: string, tensor: FloatTensor): TensorInput {
  return { name, type: "f32", shape: tensor.shape.toReversed(), data: () => pieces(tensor) };
}

function floatColumns(name: string, tensor: FloatTensor): TensorInput {
  return { name, type: "f32", shape: tensor.shape, data: () => transposedPieces(tensor) };
}

function quantisedRows(name: string, tensor: FloatTensor): TensorInput {
  const [rows = 0, width = 0] = tensor.shape;
  return {
    name,
    type: "q8_0",
    shape: [width, rows],
    async *data() {
      for (let row = 0; row < rows; row += ROWS_PER_PIECE) {
        const count = Math.min(ROWS_PER_PIECE, rows - row) * width;
        yield quantiseQ8(await tensor.read(row * width, count), width, false);
      }
    },
  };
}

function quantisedColumns(name: string, tensor: FloatTensor): TensorInput {
  const [inputs = 0, outputs = 0] = tensor.shape;
  return {
    name,
    type: "q8_0",
    shape: [inputs, outputs],
    async *data() {
      yield quantiseQ8(await tensor.read(0, inputs * outputs), inputs, true);
    },
  };
}
