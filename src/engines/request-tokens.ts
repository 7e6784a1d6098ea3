import { type Random, seededRandom } from "../system/random.ts";
import type { Request } from "./endpoint.ts";
import type { Phase } from "./settings.ts";

/** How much of the user's text comes before a timed generation, so that it goes on from there. */
export const LEAD_TOKENS = 32;

/** The tokens of timed requests: seeded random ones, as llama-bench feeds, or the user's text. */
export class RequestTokens {
  readonly #random: Random = seededRandom(1);
  readonly #size: number;
  readonly #text: readonly number[] | undefined;
  readonly #histories = new Map<number, readonly number[]>();

  constructor(vocabulary: number | null, text?: readonly number[]) {
    // Every vocabulary holds at least the bytes.
    this.#size = vocabulary ?? 256;
    this.#text = text;
  }

  random(count: number, random: Random = this.#random): number[] {
    return Array.from({ length: count }, () => Math.floor(random() * this.#size));
  }

  /** What is already in the cache. The same in every process, so that a saved cache matches. */
  history(depth: number): readonly number[] {
    const tokens =
      this.#histories.get(depth) ?? this.#repeated(depth) ?? this.random(depth, seededRandom(2));
    this.#histories.set(depth, tokens);
    return tokens;
  }

  /** Its first token is always new, so that no cache of an earlier request spares the work. */
  prompt(count: number): number[] {
    return [...this.random(1), ...(this.#repeated(count)?.slice(1) ?? this.random(count - 1))];
  }

  /** A request that does `tokens` of this phase's work, and little else, on top of the history. */
  request(phase: Phase, tokens: number, depth: number): Request {
    const added = phase === "prompt" ? this.prompt(tokens) : this.#lead();
    return {
      prompt: this.history(depth).concat(added),
      maxTokens: phase === "prompt" ? 1 : tokens + 1,
      ignoreEnd: true,
      useCache: depth > 0,
    };
  }

  #lead(): number[] {
    return [...this.random(1), ...(this.#text?.slice(1).slice(-LEAD_TOKENS) ?? [])];
  }

  #repeated(count: number): number[] | undefined {
    const text = this.#text;
    return text && Array.from({ length: count }, (_, index) => text[index % text.length] ?? 0);
  }
}
