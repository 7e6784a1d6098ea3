import type { Tensor } from "./model.ts";

/** What a tensor's name says of how it is used. */
type TensorRole =
  /** A table of which each token reads one row. It always stays on the host. */
  | { kind: "lookup" }
  /** `part` is the name after `blk.N.`. */
  | { kind: "layer" | "experts"; layer: number; part: string }
  | { kind: "output" }
  /** A vision or audio encoder, which Ollama packs into the model's own file. */
  | { kind: "media" };

const LAYER = /^(?:dec\.|enc\.)?blk\.(\d+)\.(.*)$/;
const LOOKUP = /^(token_embd|position_embd|token_types|per_layer_token_embd)\./;
const MEDIA = /^(v|a|mm)\./;
/** The tensors that `--n-cpu-moe` moves. */
const EXPERTS = /^ffn_(up|down|gate|gate_up)_(ch)?exps/;

export function roleOf({ name }: Tensor): TensorRole {
  const [, layer, part] = LAYER.exec(name) ?? [];
  if (part !== undefined) {
    return { kind: EXPERTS.test(part) ? "experts" : "layer", layer: Number(layer), part };
  }
  if (LOOKUP.test(name)) return { kind: "lookup" };
  return { kind: MEDIA.test(name) ? "media" : "output" };
}

export function embeddingTable(tensors: readonly Tensor[]): Tensor | undefined {
  return tensors.find(({ name }) => name === "token_embd.weight");
}

/** The embedding table, in a model that also uses it as the output matrix. */
export function tiedOutput(tensors: readonly Tensor[]): Tensor | undefined {
  return tensors.some(({ name }) => name === "output.weight") ? undefined : embeddingTable(tensors);
}
