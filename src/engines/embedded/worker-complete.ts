/** Answers one request, inside the worker. */
import {
  type ChatHistoryItem,
  type LlamaContextSequence,
  type LlamaModel,
  resolveChatWrapper,
  type SequenceEvaluateOptions,
  type Token,
} from "node-llama-cpp";
import { type Chat, type Request, SAMPLING } from "../endpoint.ts";
import type { RequestTokens } from "../request-tokens.ts";
import type { Calls } from "./protocol.ts";

/** No UTF-8 character is longer, so bytes that are still broken after this many stay broken. */
const MAX_HELD_TOKENS = 4;

export function promptTokens(model: LlamaModel, prompt: string): Token[] {
  const { bos, shouldPrependBosToken } = model.tokens;
  return [...(shouldPrependBosToken && bos !== null ? [bos] : []), ...model.tokenize(prompt, true)];
}

/** By the file's own template, as in llama-server. Tools and their calls are given as JSON. */
export function chatTokens(model: LlamaModel, { messages, tools }: Chat): Token[] {
  const items = messages.map(({ role, content, tool_calls: calls }): ChatHistoryItem => {
    const text = content + (calls ? JSON.stringify(calls) : "");
    if (role === "assistant") return { type: "model", response: [text] };
    return { type: role === "system" || role === "developer" ? "system" : "user", text };
  });
  if (tools) items.unshift({ type: "system", text: JSON.stringify(tools) });
  const chatHistory: ChatHistoryItem[] = [...items, { type: "model", response: [] }];
  const type = model.fileInfo.metadata.tokenizer.chat_template ? "jinjaTemplate" : "chatML";
  const { contextText } = resolveChatWrapper(model, { type }).generateContextState({ chatHistory });
  return contextText.tokenize(model.tokenizer);
}

/** node-llama-cpp is greedy unless told otherwise, so the defaults are llama-server's. */
function samplerOf({
  sampling,
  ownSampling,
}: Pick<Request, "sampling" | "ownSampling">): SequenceEvaluateOptions | null {
  if (sampling) return { ...sampling, topK: SAMPLING.topK, topP: SAMPLING.topP };
  if (!ownSampling) return null;
  const {
    temperature = 0.8,
    top_k = 40,
    top_p = 0.95,
    min_p = 0.05,
    seed = 1,
  } = ownSampling as Record<string, number>;
  return { temperature, topK: top_k, topP: top_p, minP: min_p, seed };
}

/**
 * A request without sampling is timed as llama-bench does it: each step is fed a given token. Its
 * sampling is greedy, the least that node-llama-cpp will do while still computing the logits.
 */
export async function complete(
  sequence: LlamaContextSequence,
  request: Omit<Calls["complete"]["request"], "streams">,
  given: RequestTokens,
  onText?: (text: string) => void,
): Promise<Calls["complete"]["reply"]> {
  const { model } = sequence;
  const { maxTokens } = request;
  const sampling = samplerOf(request);
  const prompt =
    typeof request.prompt === "string"
      ? promptTokens(model, request.prompt)
      : (request.prompt as Token[]);
  const cachedTokens = await keepCached(sequence, request.useCache ? prompt.slice(0, -1) : []);
  const fed = sampling ? [] : (given.random(maxTokens) as Token[]);
  const text = onText && sampling ? new TextStream(model, prompt, onText) : null;
  const steps = sequence.evaluate(prompt.slice(cachedTokens), {
    ...(sampling ?? { temperature: 0 }),
    yieldEogToken: true,
  });

  const startedMs = performance.now();
  const timesMs: number[] = [];
  const tokens: number[] = [];
  while (timesMs.length < maxTokens) {
    const step = await steps.next(fed[timesMs.length]);
    if (step.done) throw new Error(`${timesMs.length} of ${maxTokens} tokens were generated.`);
    timesMs.push(performance.now());
    tokens.push(step.value);
    if (!request.ignoreEnd && model.isEogToken(step.value)) break;
    text?.add(step.value);
  }
  await steps.return();
  text?.flush();
  // Fewer are left when node-llama-cpp has shifted the context, which is other work.
  const expected = prompt.length + timesMs.length - 1;
  if (!sampling && sequence.nextTokenIndex !== expected) {
    throw new Error(`${sequence.nextTokenIndex} of ${expected} tokens were evaluated.`);
  }
  const [firstMs = NaN, lastMs = NaN] = [timesMs[0], timesMs.at(-1)];
  return {
    promptTokens: prompt.length - cachedTokens,
    cachedTokens,
    outputTokens: timesMs.length,
    promptSeconds: (firstMs - startedMs) / 1000,
    generationSeconds: (lastMs - firstMs) / 1000,
    ...(request.ownSampling && { tokens }),
  };
}

/** Empties the cache from where it differs from `wanted`, and gives how many tokens stay. */
async function keepCached(sequence: LlamaContextSequence, wanted: Token[]): Promise<number> {
  const start = sequence.compareContextTokens(wanted).firstDifferentIndex;
  const end = sequence.nextTokenIndex;
  if (start === 0) await sequence.clearHistory();
  else if (start < end) await sequence.eraseContextTokenRanges([{ start, end }]);
  return sequence.nextTokenIndex;
}

/** Turns tokens into text as they come, holding back a character that spans several. */
class TextStream {
  readonly #model: LlamaModel;
  readonly #tokens: Token[];
  readonly #onText: ((text: string) => void) | undefined;
  #shown: number;

  constructor(model: LlamaModel, prompt: readonly Token[], onText?: (text: string) => void) {
    this.#model = model;
    this.#tokens = [...prompt];
    this.#shown = prompt.length;
    this.#onText = onText;
  }

  add(token: Token): void {
    this.#tokens.push(token);
    this.flush(this.#tokens.length - this.#shown < MAX_HELD_TOKENS);
  }

  flush(mayHold: boolean = false): void {
    const [before, fresh] = [this.#tokens.slice(0, this.#shown), this.#tokens.slice(this.#shown)];
    const text = this.#model.detokenize(fresh, false, before);
    if (mayHold && text.endsWith("\uFFFD")) return;
    this.#shown = this.#tokens.length;
    if (text !== "") this.#onText?.(text);
  }
}
