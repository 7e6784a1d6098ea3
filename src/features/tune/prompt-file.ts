import { InputError, WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { readText } from "../../system/text-file.ts";
import { MIB } from "../../system/units.ts";
import { tokenize } from "../../engines/tokenize.ts";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import { needWorkers } from "../../system/target/worker.ts";

/** About a million tokens. */
const MAX_PROMPT_BYTES: number = 4 * MIB;

export async function readPromptFile(path: string): Promise<string> {
  const refuse = (cause: string): InputError =>
    new InputError(
      "bad-prompt-file",
      `${path} cannot be a prompt. ${cause}`,
      "Give --prompt-file a text file like your real prompts.",
    );
  const text = await readText(path, MAX_PROMPT_BYTES, refuse);
  if (text.trim() === "") throw refuse("It is empty.");
  if (text.includes("\0")) throw refuse("It is not text.");
  return text.replace(/\r\n?/g, "\n");
}

/** The embedded engine does this for every engine, since it need not load the weights. */
export async function promptTokensOf(
  target: Target,
  model: Model,
  text: string,
  { signal, onEvent }: Observed,
): Promise<number[]> {
  needWorkers(target, "--prompt-file", "Or give its length with --prompt-tokens.");
  onEvent?.({ type: "status", message: "Reading the prompt" });
  const answer = await tokenize(target, model, text, signal);
  if ("tokens" in answer) return answer.tokens;
  const message = `The embedded engine cannot read this model's vocabulary. ${answer.failure.message}`;
  throw new WorkError(
    "prompt-unreadable",
    message,
    "Give the prompt's length with --prompt-tokens instead.",
  );
}
