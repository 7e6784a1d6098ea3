import type { Hyperparameters } from "./hyperparameters.ts";

/** Mamba and delta-net layers, LFM2's convolutions, and RWKV. */
const RECURRENT_PART = /^(ssm_|shortconv\.|time_mix_)/;

/** The 32-bit floats of state that a layer keeps for each sequence; 0 if it is not recurrent. */
export function stateFloats(
  keys: Hyperparameters,
  layer: number,
  parts: readonly string[],
): number {
  const count = (key: string): number => keys.count(key) ?? 0;
  const heads = count("attention.head_count");
  const width = count("embedding_length");

  // Its linear attention has the tensors of ordinary attention.
  if (keys.architecture === "minimax-01") {
    const linear =
      keys.count("attention.recurrent_layers", layer) ??
      (layer + 1) % (count("full_attention_interval") || 8);
    return linear ? heads * count("attention.key_length") ** 2 : 0;
  }
  if (!parts.some((part) => RECURRENT_PART.test(part))) return 0;

  const rwkvHead = count("wkv.head_size");
  if (rwkvHead) return width * (rwkvHead + (keys.count("token_shift_count") ?? 2));
  const convolution = count("shortconv.l_cache");
  if (convolution) return width * (convolution - 1);

  const history = (count("ssm.conv_kernel") || 4) - 1;
  const kimiHead = count("kda.head_dim");
  if (kimiHead) return heads * kimiHead * (3 * history + kimiHead);
  const inner = count("ssm.inner_size");
  const state = count("ssm.state_size");
  return history * (inner + 2 * count("ssm.group_count") * state) + state * inner;
}
