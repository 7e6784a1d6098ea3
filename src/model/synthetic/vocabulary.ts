import type { Metadata } from "../gguf/encode.ts";

// llama.cpp's token types.
const NORMAL = 1;
const UNKNOWN = 2;
const CONTROL = 3;
const BYTE = 6;

/** SentencePiece's mark for a space. */
const SPACE = "▁";
const SYLLABLES = "bdfghklmnprstvz"
  .split("")
  .flatMap((consonant) => "aeiou".split("").map((vowel) => consonant + vowel));

/** The unknown, start and end tokens and the 256 bytes come first; the rest is plain text. */
export const RESERVED_TOKENS: number = 3 + 256;
/** Leaves enough text tokens to fill the 40 candidates of llama.cpp's default sampler. */
export const MIN_VOCABULARY: number = 384;

/** A SentencePiece vocabulary of made-up words, with the byte tokens that spell any other text. */
export function vocabularyMetadata(size: number): Metadata {
  const tokens = ["<unk>", "<s>", "</s>"];
  const types = [UNKNOWN, CONTROL, CONTROL];
  for (let byte = 0; byte < 256; byte++) {
    tokens.push(`<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
    types.push(BYTE);
  }
  tokens.push(SPACE, ...".,abcdefghijklmnopqrstuvwxyz".split(""));
  for (let index = 0; tokens.length < size; index++) {
    tokens.push((index % 2 === 0 ? "" : SPACE) + word(Math.floor(index / 2)));
  }
  return {
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": { type: "string", value: tokens },
    "tokenizer.ggml.scores": { type: "f32", value: tokens.map((_, id) => -id) },
    "tokenizer.ggml.token_type": { type: "i32", value: tokens.map((_, id) => types[id] ?? NORMAL) },
    "tokenizer.ggml.unknown_token_id": 0,
    "tokenizer.ggml.bos_token_id": 1,
    "tokenizer.ggml.eos_token_id": 2,
    "tokenizer.ggml.add_bos_token": true,
  };
}

function word(index: number): string {
  const rest = Math.floor(index / SYLLABLES.length);
  return (rest > 0 ? word(rest - 1) : "") + SYLLABLES[index % SYLLABLES.length];
}
