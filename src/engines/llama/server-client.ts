import { Agent, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import {
  type Chat,
  type ChatRequest,
  type ChatTrace,
  FIXED_SAMPLING,
  type Prediction,
  type PredictionRequest,
  Refusal,
  type Request,
  type Trace,
} from "../endpoint.ts";
import { answers, type Connection, linesOf, send, type SendOptions } from "../http.ts";
import { streamChat } from "../openai/chat-stream.ts";
import { countsOf, type LoggedTimings, type Timings } from "./server-timings.ts";

interface Completion {
  content?: string;
  tokens?: number[];
  timings?: Timings;
  /** The whole prompt, with what came from the cache. */
  tokens_evaluated?: number;
  completion_probabilities?: { top_logprobs?: { id: number; logprob: number | null }[] }[];
  error?: { message?: string };
}

export interface Properties {
  modelPath: string | null;
  slots: number | null;
  slotCtx: number | null;
  hasProjector: boolean;
}

/** The tokens of one input, and when it was sent and answered. */
export interface TimedInput {
  count: number;
  sentMs: number;
  endMs: number;
}

/**
 * Random tokens can lead a model to write bytes that are not UTF-8. Recent servers then finish the
 * work, log its timings, and answer 500 with one of these.
 */
const UNPARSED =
  /Failed to parse input at pos|output that does not match the expected|invalid UTF-8/;

/** llama-server's HTTP interface, on loopback. */
export class ServerClient {
  readonly #connection: Connection;
  readonly #logged: LoggedTimings;
  #completions = 0;

  /** `distant`: each new connection costs a round trip, so one is used again. */
  constructor(port: number, logged: LoggedTimings, distant: boolean = false) {
    // The server drops one that has been idle for 5 s, which we might hear of too late.
    const agent = distant && new Agent({ keepAlive: true, timeout: 1000 });
    this.#connection = { base: new URL(`http://127.0.0.1:${port}`), agent };
    this.#logged = logged;
  }

  /** Connects now, and asks once `due` has come. */
  isReady(due: Promise<void>): Promise<boolean> {
    return answers(this.#connection, "/health", { due });
  }

  async tokenize(content: string): Promise<number[]> {
    const response = await this.#post("/tokenize", { content, add_special: true });
    return (JSON.parse(await text(response)) as { tokens: number[] }).tokens;
  }

  async template(chat: Chat): Promise<number[]> {
    const response = await this.#post("/apply-template", chat);
    return this.tokenize((JSON.parse(await text(response)) as { prompt: string }).prompt);
  }

  async properties(): Promise<Properties> {
    const props = JSON.parse(await text(await send(this.#connection, "/props"))) as {
      model_path?: string;
      total_slots?: number;
      default_generation_settings?: { n_ctx?: number };
      modalities?: Record<string, boolean>;
    };
    return {
      modelPath: props.model_path ?? null,
      slots: props.total_slots ?? null,
      slotCtx: props.default_generation_settings?.n_ctx ?? null,
      hasProjector: Object.values(props.modalities ?? {}).includes(true),
    };
  }

  async embed(tokens: readonly number[]): Promise<TimedInput> {
    const { sentMs, endMs } = await this.#timed("/embedding", { content: tokens });
    return { count: tokens.length, sentMs, endMs };
  }

  async rerank(query: string, document: string): Promise<TimedInput> {
    const { answer, ...times } = await this.#timed("/rerank", { query, documents: [document] });
    const { usage } = JSON.parse(answer) as { usage: { prompt_tokens: number } };
    return { count: usage.prompt_tokens, ...times };
  }

  async #timed(
    path: string,
    body: object,
  ): Promise<{ answer: string; sentMs: number; endMs: number }> {
    const sentMs = performance.now();
    const answer = await text(await this.#post(path, body));
    return { answer, sentMs, endMs: performance.now() };
  }

  /** Whether the first slot has a drafter. `null` if the server does not say, as with `--no-slots`. */
  async speculates(): Promise<boolean | null> {
    const said = /"speculative":(true|false)/.exec(
      await text(await send(this.#connection, "/slots")),
    );
    return said && said[1] === "true";
  }

  /** Saves or restores the first slot's cache. `false` if the server cannot, as with a projector. */
  async slotAction(action: "save" | "restore", filename: string): Promise<boolean> {
    const response = await send(this.#connection, `/slots/0?action=${action}`, { filename });
    return response.resume().statusCode === 200;
  }

  /** One slot throughout: tokens left in another would lengthen every attention step. */
  async complete({ prompt, sampling, ownSampling, onText, ...request }: Request): Promise<Trace> {
    const body = {
      prompt,
      n_predict: request.maxTokens,
      ignore_eos: request.ignoreEnd,
      cache_prompt: request.useCache,
      ...(!request.anySlot && { id_slot: 0 }),
      seed: 1,
      ...(sampling && { ...sampling, ...FIXED_SAMPLING }),
      ...(ownSampling && { ...ownSampling, return_tokens: true }),
    };
    const index = this.#completions++;
    const sentMs = performance.now();
    const chunkMs: number[] = [];
    const onChunk = (text: string): void => {
      chunkMs.push(performance.now());
      onText?.(text);
    };
    const last = await (onText ? this.#stream(body, onChunk) : this.#whole(body, index));
    if (!onText) chunkMs.push(performance.now());
    if (!last.timings)
      throw new Error(last.error?.message ?? "llama-server's answer holds no timings.");
    const tokens = typeof prompt === "string" ? last.tokens_evaluated : prompt.length;
    return {
      sentMs,
      chunkMs,
      ...countsOf(last.timings, tokens),
      ...(ownSampling && { tokens: last.tokens ?? [] }),
    };
  }

  /** The server gives probabilities only for what it generates, so each position is a request. */
  async predict({ tokens, last, top }: PredictionRequest): Promise<Prediction[]> {
    const predictions: Prediction[] = [];
    for (let end = tokens.length - last + 1; end <= tokens.length; end++) {
      const body = {
        prompt: tokens.slice(0, end),
        n_predict: 1,
        n_probs: top,
        // A chunk's first request must not build on another chunk's start.
        cache_prompt: predictions.length > 0,
        id_slot: 0,
        temperature: 0,
        // Part of a character would come with no list. The list is from before this bias.
        logit_bias: [["a", 1000]],
      };
      const answer = await this.#whole(body, this.#completions++);
      const listed = answer.completion_probabilities?.[0]?.top_logprobs;
      if (!listed?.length) throw new Refusal("llama-server's answer holds no probabilities.");
      predictions.push({
        tokens: listed.map(({ id }) => id),
        probabilities: listed.map(({ logprob }) => Math.exp(logprob ?? NaN)),
      });
    }
    return predictions;
  }

  chat(request: ChatRequest): Promise<ChatTrace> {
    this.#completions++;
    return streamChat({ base: new URL("/v1", this.#connection.base) }, request);
  }

  async #whole(body: object, index: number): Promise<Completion> {
    const response = await send(this.#connection, "/completion", body);
    const answer = await text(response);
    if (response.statusCode === 200) return JSON.parse(answer) as Completion;
    const timings = UNPARSED.test(answer) ? await this.#logged.of(index) : null;
    if (timings) return { timings };
    throw refusal(response, answer);
  }

  async #stream(body: object, onText: (text: string) => void): Promise<Completion> {
    // The server closes the connection after a stream, without saying that it will.
    const response = await this.#post(
      "/completion",
      { ...body, stream: true },
      { headers: { connection: "close" } },
    );
    let last: Completion = {};
    for await (const line of linesOf(response)) {
      if (!line.startsWith("data: {")) continue;
      last = JSON.parse(line.slice("data: ".length)) as Completion;
      if (last.content) onText(last.content);
    }
    return last;
  }

  async #post(path: string, body: object, options?: SendOptions): Promise<IncomingMessage> {
    const response = await send(this.#connection, path, body, options);
    if (response.statusCode === 200) return response;
    throw refusal(response, await text(response));
  }
}

function refusal(response: IncomingMessage, answer: string): Error {
  const reason = /"message":"((?:[^"\\]|\\.)*)"/.exec(answer)?.[1] ?? answer;
  return new Refusal(`llama-server answered ${response.statusCode}: ${reason}`);
}
