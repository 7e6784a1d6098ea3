/**
 * Current architectures, as wide as published models and only a few layers deep. More layers would
 * add only weights and cache, and so hide an error in the buffers.
 */
import type { Metadata, TensorShape } from "../../src/model/gguf/encode.ts";
import { attention, feedForward, floats, matrix, norms, perLayer, type Shape } from "./shapes.ts";

/** `count` heads of `size`, of which `cached` have a cache. */
type Sizes = Record<"layers" | "width" | "count" | "cached" | "size", number>;

interface Qwen35 extends Sizes {
  net: Record<"inner" | "state" | "groups" | "rank", number>;
  mtp: boolean;
}

const heads = (count: number, cached: Metadata[string], size: number): Metadata => ({
  "attention.head_count": count,
  "attention.head_count_kv": cached,
  "attention.key_length": size,
  "attention.value_length": size,
});

const experts = (count: number, used: number, hidden: number): Metadata => ({
  expert_count: count,
  expert_used_count: used,
  expert_feed_forward_length: hidden,
});

const ssm = (inner: number, groups: number, rank: number): Metadata => ({
  "ssm.conv_kernel": 4,
  "ssm.inner_size": inner,
  "ssm.state_size": 128,
  "ssm.group_count": groups,
  "ssm.time_step_rank": rank,
});

const routed = (width: number, hidden: number, count: number): TensorShape[] => [
  floats("ffn_gate_inp.weight", width, count),
  ...feedForward(width, hidden, "_exps", count),
];

const mtpHead = (width: number): TensorShape[] => [
  matrix("nextn.eh_proj", 2 * width, width),
  ...norms(width, "nextn.enorm", "nextn.hnorm", "nextn.shared_head_norm"),
];

const GEMMA_NORMS = ["post_attention_norm", "ffn_norm", "post_ffw_norm"];

/** Llama's layers, with eight KV heads. */
export function plainShape(
  width: number,
  hidden: number,
  count: number,
  vocabulary: number,
): Shape {
  const size = width < 2048 ? 64 : 128;
  return {
    architecture: "llama",
    layers: 4,
    width,
    vocabulary,
    keys: { feed_forward_length: hidden, ...heads(count, 8, size) },
    layer: () => [
      ...attention(width, count, 8, size).slice(0, 4),
      ...norms(width, "ffn_norm"),
      ...feedForward(width, hidden),
    ],
  };
}

/** Every fourth layer is of attention and the others of delta-net. An MTP head comes last. */
export function qwen35(
  { layers, width, count, cached, size, net, mtp }: Qwen35,
  keys: Metadata,
  feed: TensorShape[],
): Shape {
  const { inner, state, groups, rank } = net;
  const mixed = inner + 2 * groups * state;
  const deltaNet = [
    matrix("attn_qkv", width, mixed),
    matrix("attn_gate", width, inner),
    matrix("ssm_beta", width, rank),
    matrix("ssm_alpha", width, rank),
    matrix("ssm_out", inner, width),
    floats("ssm_conv1d.weight", 4, mixed),
    floats("ssm_dt.bias", rank),
    floats("ssm_a", rank),
    ...norms(state, "ssm_norm"),
  ];
  return {
    architecture: "expert_count" in keys ? "qwen35moe" : "qwen35",
    layers: layers + Number(mtp),
    width,
    vocabulary: 248320,
    keys: {
      ...keys,
      ...heads(count, cached, size),
      ...ssm(inner, groups, rank),
      "ssm.state_size": state,
      ...(mtp && { nextn_predict_layers: 1 }),
      full_attention_interval: 4,
      "rope.dimension_count": 64,
      "rope.dimension_sections": { type: "i32", value: [11, 11, 10, 0] },
    },
    layer: (index) => [
      ...norms(width, "post_attention_norm"),
      ...feed,
      ...(index % 4 === 3 || index === layers
        ? attention(width, count, cached, size, 2 * count)
        : deltaNet),
      ...(index === layers ? mtpHead(width) : []),
    ],
  };
}

export const QWEN35: Qwen35 = {
  layers: 4,
  width: 2560,
  count: 16,
  cached: 4,
  size: 256,
  net: { inner: 4096, state: 128, groups: 16, rank: 32 },
  mtp: true,
};

export function gemma3(sizes: Sizes, hidden: number, window: number): Shape {
  const { layers, width, count, cached, size } = sizes;
  return {
    architecture: "gemma3",
    layers,
    width,
    vocabulary: 262144,
    tied: true,
    keys: {
      feed_forward_length: hidden,
      "attention.sliding_window": window,
      ...heads(count, cached, size),
    },
    layer: () => [
      ...attention(width, count, cached, size),
      ...norms(width, ...GEMMA_NORMS),
      ...feedForward(width, hidden),
    ],
  };
}

export const GEMMA3: Sizes = { layers: 7, width: 2560, count: 8, cached: 4, size: 256 };

/** Two layers in three have a window, and the last three share the caches of earlier ones. */
export function gemma4(
  layers: number,
  width: number,
  cached: { windowed: number; full: number },
  inputs: number,
): Shape {
  const windowed = (index: number): boolean => index % 3 !== 2;
  const cacheHeads = (index: number): number => (windowed(index) ? cached.windowed : cached.full);
  const ownInputs = (...tensors: TensorShape[]): TensorShape[] => (inputs > 0 ? tensors : []);
  return {
    architecture: "gemma4",
    layers,
    width,
    vocabulary: 262144,
    tied: true,
    keys: {
      feed_forward_length: 4 * width,
      embedding_length_per_layer_input: inputs,
      final_logit_softcapping: { type: "f32", value: 30 },
      ...heads(8, perLayer(layers, "i32", cacheHeads), 512),
      "attention.key_length_swa": 256,
      "attention.value_length_swa": 256,
      "attention.sliding_window": 512,
      "attention.sliding_window_pattern": perLayer(layers, "bool", windowed),
      "attention.shared_kv_layers": 3,
      "rope.dimension_count": 512,
      "rope.dimension_count_swa": 256,
    },
    extra: [
      ...norms(256, "rope_freqs"),
      ...ownInputs(
        matrix("per_layer_model_proj", width, layers * inputs),
        ...norms(inputs, "per_layer_proj_norm"),
        matrix("per_layer_token_embd", layers * inputs, 262144),
      ),
    ],
    layer: (index) => [
      ...attention(width, 8, cacheHeads(index), windowed(index) ? 256 : 512),
      ...norms(width, ...GEMMA_NORMS),
      ...feedForward(width, 4 * width),
      ...ownInputs(
        ...norms(width, "post_norm"),
        matrix("inp_gate", width, inputs),
        matrix("proj", inputs, width),
      ),
    ],
  };
}

/** Latent attention, and experts in every layer but the first. */
export function deepseek2(
  layers: number,
  { count, key, value, dense }: Record<"count" | "key" | "value" | "dense", number>,
  moe: Record<"count" | "used" | "hidden" | "shared", number>,
): Shape {
  return {
    architecture: "deepseek2",
    layers,
    width: 2048,
    vocabulary: 154880,
    keys: {
      feed_forward_length: dense,
      leading_dense_block_count: 1,
      expert_shared_count: moe.shared,
      expert_weights_scale: 2.5,
      ...experts(moe.count, moe.used, moe.hidden),
      ...heads(count, 1, 576),
      "attention.value_length": 512,
      "attention.q_lora_rank": 768,
      "attention.kv_lora_rank": 512,
      "attention.key_length_mla": key,
      "attention.value_length_mla": value,
      "rope.dimension_count": 64,
    },
    layer: (index) => [
      ...norms(768, "attn_q_a_norm"),
      ...norms(512, "attn_kv_a_norm"),
      ...norms(2048, "ffn_norm"),
      matrix("attn_q_a", 2048, 768),
      matrix("attn_q_b", 768, count * key),
      matrix("attn_kv_a_mqa", 2048, 576),
      matrix("attn_k_b", key - 64, 512, count),
      matrix("attn_v_b", 512, value, count),
      matrix("attn_output", count * value, 2048),
      ...(index === 0
        ? feedForward(2048, dense)
        : [
            ...routed(2048, moe.hidden, moe.count),
            ...feedForward(2048, moe.shared * moe.hidden, "_shexp"),
          ]),
    ],
  };
}

/** Every third layer is of attention, and the others of convolutions. */
export function lfm2(
  layers: number,
  keys: Metadata,
  feed: (index: number) => TensorShape[],
): Shape {
  return {
    architecture: "expert_count" in keys ? "lfm2moe" : "lfm2",
    layers,
    width: 2048,
    vocabulary: 65536,
    tied: true,
    finalNorm: "token_embd_norm",
    keys: {
      ...keys,
      "shortconv.l_cache": 3,
      ...heads(
        32,
        perLayer(layers, "i32", (index) => (index % 3 === 2 ? 8 : 0)),
        64,
      ),
    },
    layer: (index) => [
      ...norms(2048, "ffn_norm"),
      ...feed(index),
      ...(index % 3 === 2
        ? attention(2048, 32, 8, 64)
        : [
            floats("shortconv.conv.weight", 3, 2048),
            matrix("shortconv.in_proj", 2048, 6144),
            matrix("shortconv.out_proj", 2048, 2048),
          ]),
    ],
  };
}

export function mamba(layers: number, width: number, rank: number): Shape {
  const inner = 2 * width;
  return {
    architecture: "mamba",
    layers,
    width,
    vocabulary: 32768,
    tied: true,
    keys: {
      feed_forward_length: 0,
      "attention.head_count": 0,
      "ssm.conv_kernel": 4,
      "ssm.inner_size": inner,
      "ssm.state_size": 16,
      "ssm.time_step_rank": rank,
    },
    layer: () => [
      matrix("ssm_in", width, 2 * inner),
      matrix("ssm_x", inner, rank + 32),
      matrix("ssm_dt", rank, inner),
      matrix("ssm_out", inner, width),
      floats("ssm_conv1d.weight", 4, inner),
      floats("ssm_conv1d.bias", inner),
      floats("ssm_dt.bias", inner),
      floats("ssm_a", 16, inner),
      floats("ssm_d", inner),
    ],
  };
}

/** Llama's layers, run several times over. */
export function looped(
  { layers, width, count, cached, size }: Sizes,
  hidden: number,
  loops: number,
): Shape {
  return {
    architecture: "nanbeige",
    layers,
    width,
    vocabulary: 166144,
    keys: { num_loops: loops, feed_forward_length: hidden, ...heads(count, cached, size) },
    layer: () => [
      ...attention(width, count, cached, size).slice(0, 4),
      ...norms(width, "ffn_norm"),
      ...feedForward(width, hidden),
    ],
  };
}

/** Of Nemotron-H's Mamba, expert and attention layers. */
const NEMOTRON = "MEM*EM";

export const ARCHITECTURES: readonly Shape[] = [
  plainShape(4096, 14336, 32, 128256),
  {
    architecture: "qwen3",
    layers: 4,
    width: 2560,
    vocabulary: 151936,
    tied: true,
    keys: { feed_forward_length: 9728, ...heads(32, 8, 128) },
    layer: () => [
      ...attention(2560, 32, 8, 128),
      ...norms(2560, "ffn_norm"),
      ...feedForward(2560, 9728),
    ],
  },
  {
    architecture: "qwen3moe",
    layers: 3,
    width: 2048,
    vocabulary: 151936,
    keys: { feed_forward_length: 6144, ...heads(32, 4, 128), ...experts(128, 8, 768) },
    layer: () => [
      ...attention(2048, 32, 4, 128),
      ...norms(2048, "ffn_norm"),
      ...routed(2048, 768, 128),
    ],
  },
  {
    architecture: "gpt-oss",
    layers: 3,
    width: 2880,
    vocabulary: 201088,
    keys: {
      feed_forward_length: 2880,
      "attention.sliding_window": 128,
      ...heads(64, 8, 64),
      ...experts(32, 4, 2880),
    },
    layer: () => [
      ...attention(2880, 64, 8, 64).slice(0, 4),
      ...norms(2880, "post_attention_norm"),
      ...norms(64, "attn_sinks"),
      ...routed(2880, 2880, 32),
      floats("attn_output.bias", 2880),
      floats("ffn_gate_inp.bias", 32),
      ...["gate", "up", "down"].map((part) => floats(`ffn_${part}_exps.bias`, 2880, 32)),
    ],
  },
  gemma3(GEMMA3, 10240, 1024),
  gemma4(9, 2560, { windowed: 2, full: 2 }, 256),
  deepseek2(
    3,
    { count: 20, key: 256, value: 256, dense: 10240 },
    { count: 64, used: 4, hidden: 1536, shared: 1 },
  ),
  { ...qwen35(QWEN35, { feed_forward_length: 9216 }, feedForward(2560, 9216)), tied: true },
  qwen35(
    { ...QWEN35, width: 2048, cached: 2 },
    { ...experts(256, 8, 512), expert_shared_feed_forward_length: 512 },
    [
      ...routed(2048, 512, 256),
      ...feedForward(2048, 512, "_shexp"),
      ...norms(2048, "ffn_gate_inp_shexp"),
    ],
  ),
  {
    architecture: "glm4moe",
    layers: 4,
    width: 4096,
    vocabulary: 151552,
    keys: {
      feed_forward_length: 10944,
      leading_dense_block_count: 1,
      nextn_predict_layers: 1,
      expert_shared_count: 1,
      "rope.dimension_count": 64,
      // A quarter of GLM-4.5-Air's experts, whose number changes only the weights.
      ...experts(32, 8, 1408),
      ...heads(96, 8, 128),
    },
    layer: (index) => [
      ...attention(4096, 96, 8, 128).slice(0, 4),
      ...norms(4096, "post_attention_norm"),
      ...(index === 0
        ? feedForward(4096, 10944)
        : [
            ...routed(4096, 1408, 32),
            ...feedForward(4096, 1408, "_shexp"),
            floats("exp_probs_b.bias", 32),
          ]),
      ...(index === 3 ? mtpHead(4096) : []),
    ],
  },
  {
    architecture: "nemotron_h_moe",
    layers: 6,
    width: 2688,
    vocabulary: 131072,
    keys: {
      feed_forward_length: perLayer(6, "i32", (index) => (NEMOTRON[index] === "E" ? 1856 : 0)),
      expert_shared_feed_forward_length: 3712,
      "attention.layer_norm_epsilon": 1e-5,
      ...experts(128, 6, 1856),
      ...heads(
        32,
        perLayer(6, "i32", (index) => (NEMOTRON[index] === "*" ? 2 : 0)),
        128,
      ),
      ...ssm(4096, 8, 64),
    },
    layer(index) {
      if (NEMOTRON[index] === "*") return attention(2688, 32, 2, 128).slice(0, 4);
      if (NEMOTRON[index] === "E") {
        return [
          ...routed(2688, 1856, 128).toSpliced(1, 1),
          ...feedForward(2688, 3712, "_shexp").slice(1),
          floats("exp_probs_b.bias", 128),
        ];
      }
      return [
        matrix("ssm_in", 2688, 4096 + 6144 + 64),
        matrix("ssm_out", 4096, 2688),
        floats("ssm_conv1d.weight", 4, 6144),
        floats("ssm_conv1d.bias", 6144),
        floats("ssm_dt.bias", 64),
        floats("ssm_a", 1, 64),
        floats("ssm_d", 1, 64),
        floats("ssm_norm.weight", 512, 8),
      ];
    },
  },
  lfm2(
    4,
    {
      feed_forward_length: 7168,
      leading_dense_block_count: 2,
      expert_gating_func: 2,
      ...experts(32, 4, 1792),
    },
    (index) =>
      index < 2
        ? feedForward(2048, 7168)
        : [...routed(2048, 1792, 32), floats("exp_probs_b.bias", 32)],
  ),
  looped({ layers: 4, width: 3072, count: 48, cached: 8, size: 128 }, 10752, 2),
];
