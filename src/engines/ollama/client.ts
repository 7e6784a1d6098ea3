/** Ollama's own API. Its OpenAI routes take no options, and cut a long prompt without a word. */
import type { IncomingMessage } from "node:http";
import * as v from "valibot";
import { InputError, messageOf } from "../../system/errors.ts";
import { count } from "../../system/schema.ts";
import { jsonObject } from "../../system/text-file.ts";
import type { ChatRequest, ChatTrace, Message, RequestFailure } from "../endpoint.ts";
import { answers, bodyOf, linesOf, RequestError, send } from "../http.ts";
import type { TextRequest } from "../text-endpoint.ts";
import type { OllamaLog } from "./log.ts";
import type { Spelled } from "./spelling.ts";

const words = v.nullish(v.string());
/** Durations are nanoseconds. */
const lineSchema = v.pipe(
  v.object({
    error: words,
    response: words,
    thinking: words,
    message: v.nullish(
      v.object({ content: words, thinking: words, tool_calls: v.nullish(v.array(v.unknown())) }),
    ),
    done: v.optional(v.boolean()),
    /** With the tokens that came from the cache. */
    prompt_eval_count: v.optional(count),
    prompt_eval_cached_count: v.optional(count),
    prompt_eval_duration: v.optional(count),
    eval_count: v.optional(count),
    eval_duration: v.optional(count),
  }),
  v.check((line) => (line.prompt_eval_cached_count ?? 0) <= (line.prompt_eval_count ?? 0)),
);
type Line = v.InferOutput<typeof lineSchema>;

const SAMPLING =
  /^(temperature|top_[kp]|min_p|typical_p|seed|stop|repeat_(penalty|last_n)|(frequency|presence)_penalty)$/;
const TOO_LONG = /exceeds the (available )?context|longer than the context/;
const NO_MEMORY =
  /requires more (system |gpu )?memory|signal: killed|memory layout cannot be allocated/i;
/** llama.cpp's grammars repeat a rule no more than 2000 times. */
const MOST_ITEMS = 1999;

function refusal(status: number, reason: string): RequestError {
  const who = NO_MEMORY.test(reason) ? "Out of memory" : `Ollama answered ${status}`;
  // With 503 its queue is full. With 500 its runner has ended.
  return new RequestError(
    status < 500 || status === 503 ? "refused" : "dropped",
    `${who}: ${reason}`,
  );
}

export class OllamaClient {
  readonly #base: URL;
  readonly #log: OllamaLog;
  /** Every request has the same, since a change would load the model again. */
  readonly #fixed: { model: string; options: Spelled["options"] };

  constructor(port: number, log: OllamaLog, fixed: { model: string; options: Spelled["options"] }) {
    this.#base = new URL(`http://127.0.0.1:${port}`);
    this.#log = log;
    this.#fixed = fixed;
  }

  isReady(): Promise<boolean> {
    return answers({ base: this.#base }, "/api/version");
  }

  /** A request with no prompt loads the model, or with a `keep_alive` of 0 unloads it. */
  keep(seconds: number): Promise<void> {
    return this.post("/api/generate", { ...this.#fixed, keep_alive: seconds });
  }

  async post(path: string, body: object): Promise<void> {
    await bodyOf(await this.#send(path, body));
  }

  continueText({ prompt, ...request }: TextRequest): Promise<ChatTrace> {
    return this.#stream("/api/generate", { prompt, raw: true }, request);
  }

  /** It has no `ignore_eos`, so a reply that must reach its limit is made a long list of numbers. */
  chat({ messages, tools, ...request }: ChatRequest): Promise<ChatTrace> {
    const minItems = Math.min(MOST_ITEMS, request.maxTokens);
    const list = { format: { type: "array", items: { type: "integer" }, minItems } };
    const body = {
      messages: messages.map(ownMessage),
      tools,
      ...(request.ignoreEnd && minItems > 1 && list),
    };
    return this.#stream("/api/chat", body, request);
  }

  async #send(path: string, body: object): Promise<IncomingMessage> {
    const response = await send({ base: this.#base }, path, body);
    if (response.statusCode === 200) return response;
    const answer = await bodyOf(response);
    throw refusal(response.statusCode ?? 0, (jsonObject(answer) as Line | null)?.error ?? answer);
  }

  async #stream(
    path: string,
    body: object,
    request: Omit<TextRequest, "prompt">,
  ): Promise<ChatTrace> {
    const { maxTokens, sampling, onText } = request;
    const own = Object.entries(sampling)
      .filter(([name, value]) => SAMPLING.test(name) && value !== null)
      .map(([name, value]) => [name, name === "stop" ? [value].flat() : value]);
    const options = { ...this.#fixed.options, ...Object.fromEntries(own), num_predict: maxTokens };
    const [sentMs, chunkMs] = [performance.now(), [] as number[]];
    let [text, last, failure] = ["", {} as Line, undefined as RequestFailure | undefined];
    try {
      const response = await this.#send(path, {
        ...this.#fixed,
        ...body,
        options,
        truncate: false,
      });
      for await (const line of linesOf(response)) {
        const read = v.safeParse(lineSchema, jsonObject(line));
        if (!read.success) throw new Error("A line of Ollama's answer is damaged.");
        last = read.output;
        if (last.error) throw refusal(500, last.error);
        const {
          content,
          thinking,
          tool_calls: calls,
        } = last.message ?? { content: last.response, ...last };
        const piece = (thinking ?? "") + (content ?? "");
        if (piece || calls?.length) chunkMs.push(performance.now());
        if (piece) onText?.(piece);
        text += piece;
      }
      if (!response.complete || (!last.done && chunkMs.length === 0))
        throw new Error("Ollama's answer broke off.");
    } catch (error) {
      if (TOO_LONG.test(messageOf(error))) throw this.#tooLong("A prompt is");
      failure = {
        kind: error instanceof RequestError ? error.kind : "dropped",
        message: messageOf(error),
      };
    }
    const times = { sentMs, chunkMs, endMs: performance.now(), text };
    if (last.done) return { ...times, ...(await this.#counts(last)) };
    // It ends a reply that repeats one token 30 times, and then gives no figures.
    const { computed = 0, whole = computed } = (failure ? undefined : this.#log.unanswered()) ?? {};
    const firstMs = chunkMs[0] ?? times.endMs;
    return {
      ...times,
      promptTokens: computed,
      cachedTokens: whole - computed,
      outputTokens: failure ? 0 : chunkMs.length,
      promptSeconds: (firstMs - sentMs) / 1000,
      generationSeconds: ((chunkMs.at(-1) ?? firstMs) - firstMs) / 1000,
      counted: { output: !failure, cached: whole > 0 },
      ...(failure && { failure }),
    };
  }

  async #counts(last: Line): Promise<Omit<ChatTrace, "sentMs" | "chunkMs" | "endMs" | "text">> {
    const {
      prompt_eval_count: whole = 0,
      prompt_eval_cached_count: cached,
      eval_count: outputTokens = 0,
    } = last;
    const promptSeconds = (last.prompt_eval_duration ?? 0) / 1e9;
    // Past its context it drops old tokens and goes on. The last token is never read.
    if (whole + outputTokens - 1 > (this.#log.chosen?.ctx ?? Infinity))
      throw this.#tooLong(`A prompt of ${whole} tokens with its reply is`);
    const computed =
      cached === undefined ? await this.#log.computed(whole, 1000 * promptSeconds) : whole - cached;
    return {
      promptTokens: computed ?? whole,
      cachedTokens: whole - (computed ?? whole),
      outputTokens,
      promptSeconds,
      generationSeconds: (last.eval_duration ?? 0) / 1e9,
      counted: { output: true, cached: computed !== null },
    };
  }

  #tooLong(what: string): InputError {
    const message = `${what} longer than Ollama's context of ${this.#log.chosen?.ctx}. In use, Ollama would silently truncate it.`;
    return new InputError(
      "workload-too-long",
      message,
      "Raise the context, as with `bench --ctx`, or give shorter text.",
    );
  }
}

/** Ollama takes a tool's arguments as an object, where OpenAI has their text. */
function ownMessage({
  role,
  content,
  tool_calls: calls,
  tool_call_id,
  reasoning_content: thinking,
}: Message): object {
  const own = (calls as { function?: { arguments?: unknown } }[] | undefined)?.map((call) => {
    const given = call.function?.arguments;
    const parsed = typeof given === "string" ? (jsonObject(given) ?? {}) : given;
    return { ...call, function: { ...call.function, arguments: parsed } };
  });
  return { role, content, thinking, tool_call_id, tool_calls: own };
}
