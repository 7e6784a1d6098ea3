/** The tensors of safetensors files under ggml's names, from which sizes and memory are worked out. */
import * as v from "valibot";
import type { Tensor } from "../model.ts";
import { type Fields, packedBits } from "./config.ts";
import { safeCount } from "../../system/schema.ts";

export const entrySchema = v.object({
  dtype: v.pipe(v.string(), v.regex(/^\w{1,16}$/)),
  /** Outermost first. */
  shape: v.array(safeCount),
  data_offsets: v.pipe(
    v.strictTuple([safeCount, safeCount]),
    v.check(([first, end]) => first <= end),
  ),
});
export type Entry = v.InferOutput<typeof entrySchema>;

/** What a quantised matrix keeps beside its packed weights. */
const SCALES =
  /(\.(scales|biases|qzeros|g_idx|(weight|input)_(global_)?scale\w*|weight_(shape|zero_point)|weight\.\w+(\.\w+)?)|_scales)$/;
const WEIGHTS = /(\.(q?weight|weight_packed)|_blocks)$/;
// model.layers.3.mlp.down_proj
const LAYER = /(?:^|\.)(?:layers|h|blocks)\.(\d+)\.(.*)$/;
/** Encoders of images and sound, and heads that only draft. None takes part in a token. */
const UNUSED = /(^|\.)(vis(ion|ual)\w*|audio\w*|multi_modal\w*|mtp)\./;
const EXPERTS = /(^|\.)(experts|switch_mlp)\.|block_sparse_moe\.(in|out)put_linear/;

/** A matrix and its scales are one tensor, and so are a layer's experts. */
export function tensorsOf(entries: readonly [string, Entry][], config: Fields): Tensor[] {
  const merged = new Map<string, Tensor & { count: number }>();
  for (const [own, { dtype, shape, data_offsets }] of entries) {
    const isScale = SCALES.test(own);
    const module = own.replace(isScale ? SCALES : WEIGHTS, "");
    const name = ggmlName(module.replace(/(?<=experts)\.\d+/, ""));
    const tensor = merged.get(name) ?? { name, type: "scales", shape: [0], sizeBytes: 0, count: 0 };
    merged.set(name, tensor);
    tensor.sizeBytes += data_offsets[1] - data_offsets[0];
    if (isScale) continue;
    const wordBits = Number(/^(?:U|I(?=32))(8|32)$/.exec(dtype)?.[1]);
    const bits = wordBits ? packedBits(config, module) : undefined;
    const [row = 1, ...rest] = shape.toReversed();
    tensor.type = bits ? `q${bits}` : dtype.toLowerCase();
    tensor.shape = [bits ? Math.round((row * wordBits) / bits) : row, ...rest];
    tensor.count++;
  }
  return [...merged.values()].map(({ count, shape, ...tensor }) => ({
    ...tensor,
    shape: count > 1 ? [...shape, count] : shape,
  }));
}

function ggmlName(module: string): string {
  if (UNUSED.test(module)) return `v.${module}`;
  const [, layer, part] = LAYER.exec(module) ?? [];
  if (part !== undefined) {
    if (EXPERTS.test(part)) return `blk.${layer}.ffn_up_exps.${part}`;
    return `blk.${layer}.${part === "mlp.down_proj" ? "ffn_down.weight" : part}`;
  }
  if (/(^|\.)(embed_tokens|wte|embeddings|word_embeddings)$/.test(module))
    return "token_embd.weight";
  if (/(^|\.)(wpe|embed_tokens_per_layer)$/.test(module)) return "per_layer_token_embd.weight";
  return /(^|\.)lm_head$/.test(module) ? "output.weight" : module;
}
