import type { Observed } from "../../../system/events.ts";
import { fetchGpt2, type Gpt2Name, openGpt2 } from "../../../model/demo/gpt2.ts";
import { pieces, transposedPieces } from "../../../model/demo/safetensors.ts";
import type { Target } from "../../../system/target/target.ts";
import { type WeightsSource, writeWeights } from "./file.ts";

/** Downloads a model if need be, and writes it in the lab's layout. */
export async function writeTrainedWeights(
  path: string,
  name: Gpt2Name,
  target: Target,
  observed: Observed,
): Promise<void> {
  const files = await fetchGpt2(target, observed, name);
  observed.onEvent?.({ type: "status", message: `Converting ${name} for the lab, once` });
  const { config, tokens, tensor } = await openGpt2(files, target);
  const alphabet = byteAlphabet();
  const source: WeightsSource = {
    context: config.n_positions,
    embedding: config.n_embd,
    heads: config.n_head,
    layers: config.n_layer,
    epsilon: config.layer_norm_epsilon,
    tokens: tokens.map((text) => Uint8Array.from(text, (letter) => alphabet.indexOf(letter))),
    tensor: (spec) => (spec.role === "matrix" ? transposedPieces : pieces)(tensor(spec.name)),
  };
  await writeWeights(path, source, observed.signal);
}

/** GPT-2's letter for each byte: itself if it is visible, else the next one from U+0100 on. */
function byteAlphabet(): string[] {
  let next = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const letter = String.fromCharCode(byte);
    return /[!-~¡-¬®-ÿ]/.test(letter) ? letter : String.fromCharCode(next++);
  });
}
