import { SERVER_DEFAULTS } from "../../src/engines/settings.ts";
import { modelOf } from "../../src/features/doctor/self-check/models.ts";
import { openSafetensors, pieces, transposedPieces } from "../../src/model/demo/safetensors.ts";
import { encodeHeader, type Metadata } from "../../src/model/gguf/encode.ts";
import { estimateMemory } from "../../src/model/memory.ts";
import type { Model } from "../../src/model/model.ts";
import { openModel } from "../../src/model/open.ts";
import { factsOf, holding, type Parsers } from "./parser.ts";

const PLAN = { ...SERVER_DEFAULTS, ctx: 4096, ngl: 2, split: [1, 1], outputFirst: true, slots: 4 };

/** For the parsers that need one beside their input. */
export const MODEL: Model = modelOf({
  metadata: { "general.architecture": "a", "a.block_count": 2, "a.expert_count": 8 },
  tensors: [["blk.0.ffn_up_exps.weight", "f16", [32, 8], 512]],
});

/** With few bytes of weights, so that most changes fall in the header. */
function gguf(architecture: string, keys: Metadata, parts: readonly string[]): Buffer {
  const own = { block_count: 2, embedding_length: 32, context_length: 512, ...keys };
  const metadata: Metadata = {
    "general.architecture": architecture,
    "general.file_type": 7,
    "general.alignment": 8,
    "tokenizer.ggml.tokens": { type: "string", value: ["a", "bc"] },
    ...Object.fromEntries(Object.entries(own).map(([key, one]) => [`${architecture}.${key}`, one])),
  };
  const names = ["token_embd", ...parts.map((part, index) => `blk.${index % 2}.${part}`)];
  const tensors = names.map((name) => ({ name: `${name}.weight`, type: "q8_0", shape: [32, 1] }));
  const { header, fileBytes } = encodeHeader(metadata, tensors);
  return Buffer.concat([header], fileBytes);
}

export function safetensors(entries: object, dataBytes: number): Buffer {
  return withLength(Buffer.from(JSON.stringify(entries)), dataBytes);
}

export function withLength(header: Buffer, dataBytes: number): Buffer {
  const file = Buffer.concat([Buffer.alloc(8), header, Buffer.alloc(dataBytes)]);
  file.writeBigUInt64LE(BigInt(header.length));
  return file;
}

const ENTRIES = {
  __metadata__: { format: "pt" },
  "wte.weight": { dtype: "F32", shape: [2, 3], data_offsets: [0, 24] },
  "transformer.ln_f.bias": { dtype: "BF16", shape: [4], data_offsets: [24, 32] },
};

async function readSafetensors(file: Buffer, turn: number): Promise<unknown> {
  const find = await openSafetensors("/a", holding(file));
  const tensor = find(turn % 2 ? "wte.weight" : "ln_f.bias");
  const lengths: number[] = [];
  for await (const piece of (turn % 2 ? transposedPieces : pieces)(tensor))
    lengths.push(piece.length);
  return { shape: tensor.shape, lengths };
}

export const MODELS: Parsers = {
  gguf: {
    form: "binary",
    seeds: [
      gguf("gemma3", { "attention.head_count": 4, "attention.sliding_window": 64 }, ["ffn_down"]),
      gguf(
        "qwen3moe",
        {
          "attention.head_count": { type: "i32", value: [4, 2] },
          expert_count: { type: "u64", value: 8 },
          expert_used_count: 2,
        },
        ["ffn_down_exps", "attn_q"],
      ),
      gguf("mamba", { "ssm.conv_kernel": 4, "ssm.inner_size": 64, "ssm.state_size": 8 }, [
        "ssm_in",
      ]),
    ],
    async read(input) {
      const { model } = await openModel("/a", factsOf(input), { source: "file" }, holding(input));
      return [model.summary, model.tensors, estimateMemory(model, PLAN)];
    },
  },
  safetensors: {
    form: "json",
    seeds: [Buffer.from(JSON.stringify(ENTRIES))],
    // A changed header seldom fits the length before it, so that is most often set afterwards.
    read(header, turn) {
      const file = withLength(header, 32);
      if (turn % 16 === 15) file[(turn >> 4) % 8] = turn >> 7;
      return readSafetensors(
        turn % 64 === 62 ? file.subarray(0, (turn >> 6) % file.length) : file,
        turn,
      );
    },
  },
};
