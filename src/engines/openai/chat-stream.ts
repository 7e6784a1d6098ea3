/** One streamed request to OpenAI's chat completions, timed by the client. Whatever goes wrong is a result. */
import { createParser } from "eventsource-parser";
import { messageOf, systemCode } from "../../system/errors.ts";
import { HIDDEN } from "../../system/secrets.ts";
import { jsonObject } from "../../system/text-file.ts";
import type { ChatRequest, ChatTrace, RequestFailure } from "../endpoint.ts";
import {
  type Answer,
  bodyOf,
  type Connection,
  MAX_ANSWER_CHARS,
  RequestError,
  send,
  stalled,
} from "../http.ts";
import type { Timings } from "../llama/server-timings.ts";
import type { TextRequest } from "../text-endpoint.ts";

interface Chunk {
  error?: unknown;
  choices?:
    | { delta?: Record<string, unknown> | null; text?: unknown; finish_reason?: string | null }[]
    | null;
  usage?: {
    prompt_tokens?: unknown;
    completion_tokens?: unknown;
    completion_tokens_details?: { reasoning_tokens?: unknown } | null;
    prompt_tokens_details?: { cached_tokens?: unknown } | null;
  } | null;
  timings?: Partial<Timings> | null;
}

/** The fields of a delta in which tokens come. */
const TEXT_FIELDS = ["content", "reasoning_content", "reasoning"] as const;
const MAX_REASON_CHARS = 300;
/** A shorter value in a query is a setting, and hiding it would garble a message. */
const LEAST_KEY_CHARS = 8;
/** A server may count the token that ends a reply, or finish a draft. */
const OVERRUN_TOKENS = 2;

export function streamChat(connection: Connection, request: ChatRequest): Promise<ChatTrace> {
  const { messages, tools } = request;
  return stream(connection, "/chat/completions", { messages, tools }, request);
}

export function streamText(connection: Connection, request: TextRequest): Promise<ChatTrace> {
  return stream(connection, "/completions", { prompt: request.prompt }, request);
}

function stream(
  connection: Connection,
  path: string,
  input: object,
  request: Omit<TextRequest, "prompt">,
): Promise<ChatTrace> {
  const { maxTokens, ignoreEnd, sampling } = request;
  const body = {
    model: connection.model,
    ...input,
    max_tokens: maxTokens,
    ...(ignoreEnd && { ignore_eos: true }),
    ...sampling,
    stream: true,
    stream_options: { include_usage: true },
  };
  const ask = (): Promise<Answer> => send(connection, path, body);
  return timeReply(ask, maxTokens, connection, request.onText);
}

/** Reads the answer that `ask` brings. */
export async function timeReply(
  ask: () => Promise<Answer>,
  maxTokens: number,
  connection: Partial<Connection> = {},
  onText?: ChatRequest["onText"],
): Promise<ChatTrace> {
  const reply = new Reply(maxTokens, onText);
  let failure: RequestFailure | undefined;
  try {
    const response = await ask();
    const { statusCode: status } = response;
    if (status !== 200) {
      const reason = reasonIn(await bodyOf(response, connection.silenceMs).catch(() => ""));
      throw new RequestError(
        status === 429 ? "rate-limited" : "refused",
        `HTTP ${status}: ${reason}`,
      );
    }
    await reply.read(response, connection);
  } catch (error) {
    connection.signal?.throwIfAborted();
    const kind = error instanceof RequestError ? error.kind : "dropped";
    const message = withoutKeys(systemCode(error) ?? messageOf(error), connection);
    failure = { kind, message: message.slice(0, MAX_REASON_CHARS) };
  }
  return reply.trace(failure);
}

class Reply {
  readonly #sentMs = performance.now();
  readonly #chunkMs: number[] = [];
  readonly #maxTokens: number;
  readonly #onText: ChatRequest["onText"];
  #text = "";
  #finished = false;
  #showsReasoning = false;
  #usage: Chunk["usage"];
  #timings: Chunk["timings"];

  constructor(maxTokens: number, onText: ChatRequest["onText"]) {
    this.#onText = onText;
    this.#maxTokens = maxTokens;
  }

  async read(response: Answer, { silenceMs = Infinity }: Partial<Connection>): Promise<void> {
    let [nowMs, pendingChars, done] = [0, 0, false];
    const parser = createParser({
      onEvent: ({ event, data }) => {
        pendingChars = 0;
        if (done) return;
        if (event === "error") throw new RequestError("stream-error", reasonIn(data));
        done = data.trim() === "[DONE]";
        // An empty event, or a ping, only keeps the connection alive.
        if (!done && data && event !== "ping") this.#add(data, nowMs);
      },
      // Older llama-servers write a line `error: {...}`.
      onError: ({ field, value = "" }) => {
        if (field === "error" && !done) throw new RequestError("stream-error", reasonIn(value));
      },
    });
    for await (const part of response.setEncoding("utf8") as AsyncIterable<string>) {
      nowMs = performance.now();
      // Comments keep a connection alive, and are no progress.
      if (nowMs - (this.#chunkMs.at(-1) ?? this.#sentMs) > silenceMs) throw stalled(silenceMs);
      if ((pendingChars += part.length) > MAX_ANSWER_CHARS)
        throw new RequestError("stream-error", "An event has no end.");
      parser.feed(part);
      if (done) break;
    }
    if (!this.#finished) {
      const isStream = response.headers["content-type"]?.includes("event-stream");
      throw new RequestError(
        "dropped",
        isStream ? "The stream ended with no finish reason." : "The answer is not a stream.",
      );
    }
    if (this.#outputTokens > this.#maxTokens + OVERRUN_TOKENS) throw this.#overran();
  }

  trace(failure: RequestFailure | undefined): ChatTrace {
    const [sentMs, chunkMs, endMs] = [this.#sentMs, this.#chunkMs, performance.now()];
    const [firstMs = endMs, lastMs = firstMs] = [chunkMs[0], chunkMs.at(-1)];
    const {
      prompt_n: read,
      prompt_ms: promptMs,
      predicted_ms: generationMs,
      draft_n: drafted,
      draft_n_accepted: accepted,
    } = this.#timings ?? {};
    const whole = countOf(this.#usage?.prompt_tokens);
    const cached =
      countOf(this.#usage?.prompt_tokens_details?.cached_tokens) ??
      countOf((whole ?? NaN) - (read ?? NaN));
    return {
      sentMs,
      chunkMs,
      endMs,
      text: this.#text,
      promptTokens: Math.max(0, (whole ?? 0) - (cached ?? 0)),
      cachedTokens: cached ?? 0,
      outputTokens: failure ? 0 : this.#outputTokens,
      promptSeconds: (countOf(promptMs) ?? firstMs - sentMs) / 1000,
      generationSeconds: (countOf(generationMs) ?? lastMs - firstMs) / 1000,
      ...(drafted && countOf(drafted) && { drafts: { drafted, accepted: countOf(accepted) ?? 0 } }),
      counted: {
        output: this.#usedTokens !== undefined,
        cached: cached !== undefined,
      },
      ...(failure && { failure }),
    };
  }

  /** A chunk holds at least one token, so without usage this is a lower bound. */
  get #outputTokens(): number {
    return this.#usedTokens ?? this.#chunkMs.length;
  }

  /** Reasoning that is not streamed took its time before the first chunk, and would inflate the speed. */
  get #usedTokens(): number | undefined {
    const { completion_tokens: all, completion_tokens_details: details } = this.#usage ?? {};
    const hidden = this.#showsReasoning ? 0 : (countOf(details?.reasoning_tokens) ?? 0);
    const shown = countOf((countOf(all) ?? NaN) - hidden);
    // Some proxies fill the usage with zeros.
    return shown === 0 && this.#chunkMs.length > 0 ? undefined : shown;
  }

  #add(data: string, nowMs: number): void {
    const chunk = jsonObject(data) as Chunk | null;
    if (!chunk || chunk.error)
      throw new RequestError("stream-error", chunk ? reasonIn(data) : "An event is not JSON.");
    const { delta, text: continued, finish_reason: reason } = chunk.choices?.[0] ?? {};
    if (reason === "error" || reason === "abort")
      throw new RequestError("stream-error", `It finished with ${reason}.`);
    this.#finished ||= Boolean(reason);
    this.#usage = chunk.usage ?? this.#usage;
    this.#timings = chunk.timings ?? this.#timings;
    const text = [...TEXT_FIELDS.map((field) => delta?.[field]), continued].find(
      (one) => typeof one === "string" && one,
    ) as string | undefined;
    if (!text && !(delta?.tool_calls as unknown[] | undefined)?.length) return;
    this.#text += text ?? "";
    if (text) this.#onText?.(text);
    this.#showsReasoning ||= Boolean(delta?.reasoning_content || delta?.reasoning);
    // A token may be cut into several chunks, so only twice the limit is sure.
    if (this.#chunkMs.push(nowMs) > 2 * this.#maxTokens + OVERRUN_TOKENS) throw this.#overran();
  }

  #overran(): RequestError {
    return new RequestError("overran", `The reply went past its max_tokens of ${this.#maxTokens}.`);
  }
}

/** A server may quote the key that it refuses, or the address with its query. */
function withoutKeys(message: string, { key, base }: Partial<Connection>): string {
  const query = [base?.search.slice(1) ?? "", ...(base?.searchParams.values() ?? [])];
  const secrets = [key ?? [], query.filter(({ length }) => length >= LEAST_KEY_CHARS)].flat();
  return secrets.reduce(
    (text, secret) => (secret ? text.replaceAll(secret, HIDDEN) : text),
    message,
  );
}

function reasonIn(answer: string): string {
  const { error, message, detail } = jsonObject(answer) ?? {};
  const reasons = [(error as { message?: unknown } | null)?.message, error, message, detail];
  return reasons.find((one): one is string => typeof one === "string") ?? answer;
}

function countOf(value: unknown): number | undefined {
  return typeof value === "number" && value >= 0 && Number.isFinite(value) ? value : undefined;
}
