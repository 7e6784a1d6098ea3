import { type Random, seededRandom } from "../system/random.ts";
import type { Request } from "./endpoint.ts";
import type { Phase } from "./settings.ts";

/** Seeded random tokens, as llama-bench feeds. */
export class RequestTokens {
  readonly #random: Random = seededRandom(1);
  readonly #size: number;
  readonly #histories = new Map<number, readonly number[]>();

  constructor(vocabulary: number | null) {
    // Every vocabulary holds at least the bytes.
    this.#size = vocabulary ?? 256;
  }

  /** New each time, so that no cache of an earlier request spares the work. */
  random(count: number, random: Random = this.#random): number[] {
    return Array.from({ length: count }, () => Math.floor(random() * this.#size));
  }

  /** What is already in the cache. The same in every process, so that a saved cache matches. */
  history(depth: number): readonly number[] {
    const tokens = this.#histories.get(depth) ?? this.random(depth, seededRandom(2));
    this.#histories.set(depth, tokens);
    return tokens;
  }

  /** A request that does `tokens` of this phase's work, and little else, on top of the history. */
  request(phase: Phase, tokens: number, depth: number): Request {
    return {
      prompt: this.history(depth).concat(this.random(phase === "prompt" ? tokens : 1)),
      maxTokens: phase === "prompt" ? 1 : tokens + 1,
      ignoreEnd: true,
      useCache: depth > 0,
    };
  }
}
