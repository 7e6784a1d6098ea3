import { median } from "simple-statistics";
import { type Random, seededRandom } from "../system/random.ts";

/** A phase quicker than this is repeated, since one sample of it is mostly jitter. */
const ENOUGH_SECONDS = 0.3;
const MAX_REPEATS = 5;

/** The median speed of a phase, in tokens per second. `once` runs it and gives its speed. */
export async function steadySpeed(tokens: number, once: () => Promise<number>): Promise<number> {
  const speeds: number[] = [];
  for (let seconds = 0; seconds < ENOUGH_SECONDS && speeds.length < MAX_REPEATS; ) {
    const speed = await once();
    speeds.push(speed);
    seconds += tokens / speed;
  }
  return median(speeds);
}

/** A GPU loads its kernels on the first large batch; a CPU needs only its pages touched. */
export function warmUpTokens(promptTokens: number, usesDevice: boolean): number {
  return Math.min(promptTokens, usesDevice ? 512 : 32);
}

/** How much of the user's text comes before a timed generation, so that it goes on from there. */
const LEAD_TOKENS = 32;

/** The tokens of timed requests: seeded random ones, as llama-bench feeds, or the user's text. */
export class RequestTokens {
  readonly #random: Random = seededRandom(1);
  readonly #size: number;
  readonly #text: readonly number[] | undefined;

  constructor(vocabulary: number | null, text?: readonly number[]) {
    // Every vocabulary holds at least the bytes.
    this.#size = vocabulary ?? 256;
    this.#text = text;
  }

  random(count: number, random: Random = this.#random): number[] {
    return Array.from({ length: count }, () => Math.floor(random() * this.#size));
  }

  /** What is already in the cache. The same in every process, so that a saved cache matches. */
  context(depth: number): number[] {
    return this.#repeated(depth) ?? this.random(depth, seededRandom(2));
  }

  /** Its first token is always new, so that no cache of an earlier request spares the work. */
  prompt(count: number): number[] {
    return [...this.random(1), ...(this.#repeated(count)?.slice(1) ?? this.random(count - 1))];
  }

  lead(): number[] {
    return [...this.random(1), ...(this.#text?.slice(1).slice(-LEAD_TOKENS) ?? [])];
  }

  #repeated(count: number): number[] | undefined {
    const text = this.#text;
    return text && Array.from({ length: count }, (_, index) => text[index % text.length] ?? 0);
  }
}

/**
 * The sampling of `run`, the same on every engine. There is no repeat penalty: it multiplies the
 * logit, and GPT-2's lie near -100, so even 1.1 forbids every word that has been used once.
 */
export const SAMPLING = { temperature: 0.7, topK: 40, topP: 0.95 } as const;
