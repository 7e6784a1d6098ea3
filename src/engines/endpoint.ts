/** A started engine. The drivers in `measure/` decide what it is sent, and when. */
import type { Failed, LoadReport } from "./engine.ts";
import type { Phase } from "./settings.ts";
import type { TextServer } from "./text-endpoint.ts";

/** As in OpenAI's chat requests. */
export interface Chat {
  messages: readonly Message[];
  tools?: readonly object[] | undefined;
}

export interface Message {
  role: string;
  content: string;
  [field: string]: unknown;
}

export interface Request {
  /** Text, to which no chat template is applied, or tokens. */
  prompt: string | readonly number[];
  /** The first of them comes with the prompt. */
  maxTokens: number;
  /** Generate all of them, past any end of the text. */
  ignoreEnd: boolean;
  /** The start of the prompt may come from the cache. */
  useCache: boolean;
  /** Missing where only the time matters. */
  sampling?: { temperature: number; seed: number };
  /** In place of that: the engine's own sampling, with these fields of an OpenAI request over it. */
  ownSampling?: Readonly<Record<string, unknown>>;
  onText?: ((text: string) => void) | undefined;
  /** The server picks the slot, so that several requests can run at once. */
  anySlot?: boolean;
  /** What `prompt` stands for, which an endpoint with a `textServer` sends in its place. */
  chat?: Chat;
}

/**
 * The sampling of text, the same on every engine. There is no repeat penalty: it multiplies the
 * logit, and GPT-2's lie near -100, so even 1.1 forbids every word that has been used once.
 */
export const SAMPLING = { temperature: 0.7, topK: 40, topP: 0.95 } as const;

/** The same as servers name it, but for the temperature. */
export const FIXED_SAMPLING: Readonly<Record<string, number>> = {
  top_k: SAMPLING.topK,
  top_p: SAMPLING.topP,
  min_p: 0,
  repeat_penalty: 1,
};

/** What became of one request. */
export interface Trace {
  /** On the caller's clock. A request without `onText` is answered in one chunk. */
  sentMs: number;
  chunkMs: number[];
  /** Those that were computed, and those that came from the cache. */
  promptTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** On the engine's clock: until the first token, and from that until the last. */
  promptSeconds: number;
  generationSeconds: number;
  /** The tokens that a drafter guessed, and those that stood. Missing if it guessed none. */
  drafts?: { drafted: number; accepted: number };
  /** What was generated, for a request with `ownSampling`. */
  tokens?: number[];
}

/** A request as a user's own client sends it, with the cache and the choice of slot left to the server. */
export interface ChatRequest extends Chat {
  maxTokens: number;
  ignoreEnd: boolean;
  sampling: Readonly<Record<string, unknown>>;
  /** The same as the model reads it, where that is known. */
  tokens?: readonly number[] | undefined;
  onText?: ((text: string) => void) | undefined;
}

export interface RequestFailure {
  kind: "refused" | "rate-limited" | "stream-error" | "dropped" | "stalled" | "overran";
  message: string;
}

/** Each of its chunks held text. A server that gives no times of its own has the client's. */
export interface ChatTrace extends Trace {
  endMs: number;
  text: string;
  /** Whether the server said how many tokens it wrote, and how many came from its cache. */
  counted: { output: boolean; cached: boolean };
  failure?: RequestFailure;
}

/** Asks what may follow each of the `last` of these tokens: the `top` likeliest. */
export interface PredictionRequest {
  tokens: readonly number[];
  last: number;
  top: number;
}

/** The likeliest first. Each probability is a share of the whole vocabulary's. */
export interface Prediction {
  tokens: number[];
  probabilities: number[];
}

/** Its calls reject when the engine fails, so they belong inside `within`, which says why. */
export interface Endpoint {
  readonly loadSeconds: number;
  /** Where it takes only text. Its tokens are then stand-ins, and their number an estimate. */
  readonly textServer?: TextServer;
  /** `null` if the engine does not say. */
  report(): LoadReport | null;
  tokenize(text: string): Promise<number[]>;
  /** The prompt that asks for the next reply, by the model's chat template. */
  template(chat: Chat): Promise<number[]>;
  complete(request: Request): Promise<Trace>;
  /** Several may be under way at once. One that fails is a result. */
  chat?: (request: ChatRequest) => Promise<ChatTrace>;
  predict?: (request: PredictionRequest) => Promise<Prediction[]>;
  /** Leaves these tokens in the cache, where the engine has a better way than a request. */
  prefill?(tokens: readonly number[]): Promise<void>;
  /** After a failure or this long, the endpoint is ended and of no more use. */
  within<T>(timeoutMs: number, work: () => Promise<T>): Promise<{ value: T } | Failed>;
  stop(): Promise<void>;
}

/** The engine is running, and will not do what it was asked. */
export class Refusal extends Error {}

export type Counts = Omit<Trace, "sentMs" | "chunkMs">;

/** Tokens per second; `null` if no work was done. */
export function promptSpeed({ promptTokens, promptSeconds }: Counts): number | null {
  return speedOf(promptTokens, promptSeconds);
}

/** The first token comes with the prompt, so it is not counted. `null` below two tokens. */
export function generationSpeed({ outputTokens, generationSeconds }: Counts): number | null {
  return speedOf(outputTokens - 1, generationSeconds);
}

/** For a request that was made to time that phase. */
export function phaseSpeed(phase: Phase, trace: Counts): number {
  const speed = phase === "prompt" ? promptSpeed(trace) : generationSpeed(trace);
  if (speed === null) throw new Error("The engine answered without doing the work.");
  return speed;
}

function speedOf(tokens: number, seconds: number): number | null {
  const speed = tokens / seconds;
  return tokens > 0 && speed > 0 && Number.isFinite(speed) ? speed : null;
}
