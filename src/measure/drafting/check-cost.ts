/** What it costs the model to check a draft, measured as short prompts on top of a cache. */
import { median, sum } from "simple-statistics";
import { layerTable } from "../../model/layers.ts";
import type { Played, Reader } from "../text/play.ts";

/** For each size of batch from 1 up, its seconds beyond those of a single token. */
export type CheckCost = { tokens: number; extraSeconds: number }[];

const BATCHES: readonly number[] = [1, 2, 3, 4, 6, 8, 16, 32, 64];
/** Their median leaves out a cold first pass. The least would flatter drafts, as a plain token's time is a mean. */
const PASSES = 3;
/** Enough that the batches are not the start of a text. */
const LEAST_BASE_TOKENS = 16;

/**
 * The batches are real text, since that decides how many experts they touch. They follow the last
 * reply, which is still cached: 640 tokens into a text, attention can double their cost on a CPU.
 */
export async function measureChecks(played: readonly Played[], reader: Reader): Promise<CheckCost> {
  const { endpoint, model } = reader;
  const text = played.flatMap(({ request, reply }) => [...reply, ...request.prompt]);
  const times = new Map<number, number[]>();
  let used = 0;
  const take = (count: number): number[] =>
    Array.from({ length: count }, () => text[used++ % text.length] as number);
  const last = played.slice(-1).flatMap(({ request, reply }) => [...request.prompt, ...reply]);
  const most = reader.text.room - 2 - PASSES * sum([...BATCHES]);
  let prompt = last.slice(0, Math.max(LEAST_BASE_TOKENS, most));
  await endpoint.complete({ prompt, maxTokens: 1, ignoreEnd: true, useCache: true });
  for (let pass = 0; pass < PASSES; pass++) {
    for (const tokens of BATCHES) {
      if (prompt.length + tokens >= reader.text.room - 1) break;
      prompt = [...prompt, ...take(tokens)];
      const trace = await endpoint.complete({
        prompt,
        maxTokens: 1,
        ignoreEnd: true,
        useCache: true,
      });
      times.set(tokens, [...(times.get(tokens) ?? []), trace.promptSeconds]);
    }
  }
  // A prompt runs the output layer for its last token alone, and a check runs it for every one.
  const { outputBytes, tiedBytes } = layerTable(model);
  const outputShare = Math.min(0.5, (outputBytes + tiedBytes) / model.summary.bytesPerToken);
  const single = median(times.get(1) ?? [0]);
  return [...times].map(([tokens, seconds]) => ({
    tokens,
    extraSeconds: Math.max(0, median(seconds) - single) / (1 - outputShare),
  }));
}

/** On the line between the two nearest sizes that were measured. */
export function extraSeconds(cost: CheckCost, tokens: number): number {
  const above = cost.findIndex((point) => point.tokens >= tokens);
  const index = above < 0 ? cost.length - 1 : above;
  const [low, high] = [cost[index - 1], cost[index]];
  if (!low || !high) return 0;
  const share = (tokens - low.tokens) / (high.tokens - low.tokens);
  return low.extraSeconds + share * (high.extraSeconds - low.extraSeconds);
}
