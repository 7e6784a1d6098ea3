import { InputError } from "../system/errors.ts";
import { corrupt } from "./gguf/damage.ts";
import { LIMITS } from "./gguf/limits.ts";
import type { Header } from "./gguf/read.ts";
import { Hyperparameters } from "./hyperparameters.ts";

const ENCODERS = /(^|-)(euro)?bert($|-)|^(t5encoder|gemma-embedding|llama-embed|wavtokenizer-dec)$/;
const DIFFUSION = new Set(["dream", "llada", "llada-moe", "rnd1"]);
const DRAFTERS = new Set(["eagle3", "dflash", "gemma4-assistant"]);

const USE_THE_MODEL = "Give the language model that it belongs to.";
const USE_A_GENERATOR = "Give a model that generates text token by token, such as a chat model.";

/** Refuses a sound GGUF file that is not a language model that can generate. */
export function checkPurpose(path: string, { metadata, tensors }: Header): void {
  const keys = new Hyperparameters(metadata);
  const { architecture } = keys;
  const named = `architecture ${JSON.stringify(architecture)}`;
  const type = metadata.get("general.type");
  const refuse = (code: string, what: string, fix: string): never => {
    throw new InputError(code, `${path} ${what}.`, fix);
  };

  if (architecture === "clip" || type === "mmproj" || type === "projector") {
    refuse(
      "model-projector",
      "is a multimodal projector (mmproj), not a language model",
      `${USE_THE_MODEL} That is usually the larger file beside it.`,
    );
  }
  if (type === "adapter" || metadata.has("adapter.type")) {
    refuse(
      "model-adapter",
      "is a LoRA adapter, not a whole model",
      "Give its base model, or merge the two with llama-export-lora.",
    );
  }
  if (architecture === "controlvector") {
    refuse("model-adapter", "is a control vector, not a whole model", USE_THE_MODEL);
  }
  if (type === "imatrix" || metadata.has("imatrix.chunk_count")) {
    refuse(
      "model-imatrix",
      "is an importance matrix (imatrix), an input to quantising",
      USE_THE_MODEL,
    );
  }
  if (tensors.length === 0) {
    refuse(
      "model-no-weights",
      metadata.has("tokenizer.ggml.tokens")
        ? "holds only a vocabulary, with no weights"
        : "holds no weights",
      "Give the full model, or convert it again without --vocab-only.",
    );
  }
  if (
    ENCODERS.test(architecture) ||
    (keys.value("attention.causal") === false && !DIFFUSION.has(architecture))
  ) {
    refuse(
      "model-cannot-generate",
      `is an embedding or encoder model (${named}), which cannot generate text`,
      USE_A_GENERATOR,
    );
  }
  if (DIFFUSION.has(architecture)) {
    refuse(
      "model-cannot-generate",
      `is a diffusion model (${named}), which llama-server cannot generate with`,
      USE_A_GENERATOR,
    );
  }
  if (DRAFTERS.has(architecture)) {
    refuse(
      "model-cannot-generate",
      `is a draft head (${named}), which cannot generate alone`,
      USE_THE_MODEL,
    );
  }

  const layers = keys.count("block_count");
  if (!layers) {
    const lack = architecture ? `has no layer count for its ${named}` : "names no architecture";
    refuse("model-not-language", `is not a language model: its header ${lack}`, USE_A_GENERATOR);
  } else if (layers > LIMITS.layers) {
    throw corrupt(path, `it claims ${layers} layers, and the limit is ${LIMITS.layers}`);
  }
}
