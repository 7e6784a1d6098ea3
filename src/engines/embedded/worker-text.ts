import type { LlamaContextSequence, LlamaModel, Token } from "node-llama-cpp";
import { SAMPLING } from "../timed-request.ts";
import type { Calls } from "./protocol.ts";

/** No UTF-8 character is longer, so bytes that are still broken after this many stay broken. */
const MAX_HELD_TOKENS = 4;

export function promptTokens(model: LlamaModel, prompt: string): Token[] {
  const { bos, shouldPrependBosToken } = model.tokens;
  return [...(shouldPrependBosToken && bos !== null ? [bos] : []), ...model.tokenize(prompt, true)];
}

export async function generateText(
  sequence: LlamaContextSequence,
  request: Calls["generate"]["request"],
  onText: (text: string) => void,
): Promise<Calls["generate"]["reply"]> {
  const { model } = sequence;
  const prompt = promptTokens(model, request.prompt);
  const seen = [...prompt];
  const steps = sequence.evaluate(prompt, {
    temperature: request.temperature,
    seed: request.seed,
    topK: SAMPLING.topK,
    topP: SAMPLING.topP,
    yieldEogToken: true,
  });

  let shown = seen.length;
  const show = (force: boolean): void => {
    const text = model.detokenize(seen.slice(shown), false, seen.slice(0, shown));
    // A character can span tokens.
    if (!force && text.endsWith("\uFFFD") && seen.length - shown < MAX_HELD_TOKENS) return;
    shown = seen.length;
    if (text !== "") onText(text);
  };
  const startedMs = performance.now();
  const timesMs: number[] = [];
  for await (const token of steps) {
    timesMs.push(performance.now());
    if (model.isEogToken(token)) break;
    seen.push(token);
    show(false);
    if (timesMs.length === request.maxTokens) break;
  }
  show(true);

  const [firstMs = NaN, lastMs = NaN] = [timesMs[0], timesMs.at(-1)];
  return {
    promptTokens: prompt.length,
    genTokens: timesMs.length,
    pp: timesMs.length > 0 ? (prompt.length * 1000) / (firstMs - startedMs) : null,
    tg: timesMs.length > 1 ? ((timesMs.length - 1) * 1000) / (lastMs - firstMs) : null,
  };
}
