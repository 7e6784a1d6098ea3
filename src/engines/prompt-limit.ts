import { InputError } from "../system/errors.ts";

/** Engines drop or shift tokens past the context, each in its own way, so we refuse first. */
export function promptTooLong(
  promptTokens: number,
  genTokens: number,
  ctx: number,
): InputError | null {
  if (promptTokens + genTokens <= ctx) return null;
  return new InputError(
    "prompt-too-long",
    `A prompt of ${promptTokens} tokens and ${genTokens} more do not fit a context of ${ctx}.`,
    "Shorten the prompt, lower -n, or raise --ctx.",
  );
}
