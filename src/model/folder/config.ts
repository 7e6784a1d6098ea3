/** A config.json of Hugging Face's transformers, as the keys of a GGUF header. */
import type { MetadataValue } from "../model.ts";
import { recordOf } from "../../system/text-file.ts";

export type Fields = Readonly<Record<string, unknown>>;

/** Each GGUF key, and the names that architectures have for it. */
const KEYS: Readonly<Record<string, readonly string[]>> = {
  block_count: ["num_hidden_layers", "n_layer", "n_layers", "num_layers"],
  context_length: ["max_position_embeddings", "n_positions", "max_seq_len", "seq_length"],
  embedding_length: ["hidden_size", "n_embd", "d_model"],
  vocab_size: ["vocab_size"],
  expert_count: ["num_local_experts", "num_experts", "n_routed_experts"],
  expert_used_count: ["num_experts_per_tok", "experts_per_token", "top_k_experts", "moe_k"],
  "attention.head_count": ["num_attention_heads", "n_head", "n_heads"],
  "attention.head_count_kv": ["num_key_value_heads", "num_kv_heads", "multi_query_group_num"],
  "attention.key_length": ["head_dim"],
  "attention.value_length": ["v_head_dim", "head_dim"],
};

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function metadataOf(config: Fields): Map<string, MetadataValue> {
  // A model that also sees images keeps its language model's sizes apart.
  const text = { ...config, ...recordOf(config.text_config) };
  const architecture = textOf(config.model_type);
  const keys = new Map<string, MetadataValue>();
  for (const [key, names] of Object.entries(KEYS)) {
    const value = names.map((name) => text[name]).find((one) => typeof one === "number");
    if (value !== undefined) keys.set(key, value);
  }
  const { layer_types: types, sliding_window: window } = text;
  if (Array.isArray(types)) {
    const heads = Number(keys.get("attention.head_count_kv") ?? keys.get("attention.head_count"));
    const cacheHeads = types.map((type) => (/linear|mamba|conv/.test(textOf(type)) ? 0 : heads));
    const windowed = types.map((type) => type === "sliding_attention");
    keys.set("attention.head_count_kv", cacheHeads);
    keys.set("attention.sliding_window_pattern", windowed);
    if (typeof window === "number") keys.set("attention.sliding_window", window);
  }
  return new Map([
    ["general.architecture", architecture],
    ["tokenizer.ggml.tokens", { length: Number(keys.get("vocab_size") ?? 0) }],
    ...[...keys].map(([key, value]): [string, MetadataValue] => [`${architecture}.${key}`, value]),
  ]);
}

/** The bits of each weight of a module that is packed into integers, where the config says. */
export function packedBits(config: Fields, module: string): number | undefined {
  // MLX writes the first, and may give a module its own. The other is of GPTQ, AWQ and the rest.
  const [mlx, other] = [recordOf(config.quantization), recordOf(config.quantization_config)];
  const [group] = Object.values(recordOf(other.config_groups));
  const isFourBits =
    other.load_in_4bit === true || /fp4/i.test(textOf(other.quant_method ?? other.quant_algo));
  const stated = [
    recordOf(mlx[module]).bits,
    mlx.bits,
    other.bits,
    recordOf(recordOf(group).weights).num_bits,
    isFourBits && 4,
  ];
  return stated.find((bits): bits is number => typeof bits === "number" && bits >= 1);
}
