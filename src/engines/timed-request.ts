import { median } from "simple-statistics";
import { seededRandom } from "../stats/random.ts";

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

/** Random tokens, as llama-bench feeds. Each call goes on with the same seeded sequence. */
export function tokenSource(vocabulary: number | null): (count: number) => number[] {
  const random = seededRandom(1);
  // Every vocabulary holds at least the bytes.
  const size = vocabulary ?? 256;
  return (count) => Array.from({ length: count }, () => Math.floor(random() * size));
}

/**
 * The sampling of `run`, the same on every engine. There is no repeat penalty: it multiplies the
 * logit, and GPT-2's lie near -100, so even 1.1 forbids every word that has been used once.
 */
export const SAMPLING = { topK: 40, topP: 0.95 } as const;
