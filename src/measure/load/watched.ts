/** One request of a user's own traffic, as `watch` stores it: lengths and times, and no text. */
import * as v from "valibot";
import { amount, count, maybeText, positive } from "../../system/schema.ts";

export type Cause =
  | "prefix-changed"
  | "tools-reordered"
  | "reasoning-dropped"
  | "slot-taken"
  | "no-checkpoint"
  | "context-cut"
  | "model-reloaded"
  | "cache-off"
  | "unexplained";

const yes = v.optional(v.literal(true));

export const watchedRequestSchema = v.object({
  /** From 1. `null` if its body was not read, or if it failed and continued none. */
  conversation: v.nullable(positive),
  /** From the start of the watch. */
  startSeconds: amount,
  /** The server's own counts. The prompt is the whole of it, with what was cached. */
  promptTokens: v.nullable(count),
  cachedTokens: v.nullable(count),
  outputTokens: v.nullable(count),
  /** From its text, where the server gave no count. */
  estimatedPromptTokens: v.optional(count),
  /** As its client saw it, and the three parts of that. The wait is whatever the other two leave. */
  seconds: amount,
  waitSeconds: v.nullable(amount),
  promptSeconds: v.nullable(amount),
  generationSeconds: v.nullable(amount),
  /** The parts are told from when its chunks came. Where the wait is `null`, the prompt's time holds it. */
  estimatedTimes: yes,
  /** Of the wait, for loading the model. */
  loadSeconds: v.optional(amount),
  drafts: v.optional(v.object({ drafted: count, accepted: count })),
  /** Why text was read again, such as `prefix-changed` or `slot-taken`. `null` if none was. */
  cause: maybeText,
  /** The client changed the prompt, and not the server or its template. */
  byClient: yes,
  /** With a miss: its prompt opens with the line that Claude Code changes in each request. */
  stamped: yes,
  /** The part of the earlier prompt that it changed: its kind, its message or tool, and the character. */
  where: v.optional(v.object({ part: v.string(), number: count, offset: count })),
  /** Estimates of what a hit would have saved. */
  rereadTokens: v.optional(count),
  rereadSeconds: v.optional(v.nullable(amount)),
  /** Its prompt starts with about this many tokens of the request that is `back` places before it. */
  shares: v.optional(v.object({ back: positive, tokens: count })),
  /** `cancelled`, `dropped`, `unreachable`, `stream-error`, `context-exceeded`, or a status as in `http-500`. */
  failure: v.optional(v.string()),
});
export type WatchedRequest = v.InferOutput<typeof watchedRequestSchema>;

export function tokensOf({ promptTokens, estimatedPromptTokens }: WatchedRequest): number {
  return promptTokens ?? estimatedPromptTokens ?? 0;
}
