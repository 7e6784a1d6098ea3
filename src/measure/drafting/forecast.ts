/** Scores drafters on paper, from replies that were generated without one. Forecasts never prove. */
import { sum } from "simple-statistics";
import { layerTable } from "../../model/layers.ts";
import type { Played, Reader } from "../text/play.ts";
import { secondsOf, type TimedRequest } from "../text/timed-requests.ts";
import { type CheckCost, extraSeconds, measureChecks } from "./check-cost.ts";
import { type NgramDrafter, NgramReplay, type Step } from "./ngrams.ts";

/** It holds counts and seconds alone, so it may be stored. */
export interface DraftForecast {
  checks: CheckCost;
  /** The best sizes of each kind, and the requests as they would have gone with it. Best first. */
  ngrams: { drafter: NgramDrafter; requests: TimedRequest[] }[];
}

const MATCHES = [2, 3, 4, 6, 8, 12, 16, 24];
/** With the model's own token, each makes a batch that kernels divide evenly. */
const LENGTHS = [3, 7, 11, 15, 23, 31, 47, 63];
/** A setting may cost one request this much before that counts against it twice over. */
const TOLERATED_LOSS = 1.02;

export const NGRAM_OPTIONS: readonly NgramDrafter[] = MATCHES.flatMap((match) =>
  LENGTHS.flatMap((length) => [
    ...(length >= match ? [{ kind: "ngram-simple", match, length }] : []),
    ...[1, (length + 1) / 2].map((least) => ({ kind: "ngram-mod", match, length, least })),
  ]),
);

export async function forecastDrafting(
  played: readonly Played[],
  reader: Reader,
): Promise<DraftForecast> {
  const checks = await measureChecks(played, reader);
  // A recurrent state cannot be cut back, so what stood of a draft that missed is run again.
  const runsAgain = layerTable(reader.model).layers.some(({ stateBytes }) => stateBytes > 0);
  const replay = new NgramReplay(
    played.map(({ request: { prompt, maxTokens }, reply }) => ({
      tokens: [...prompt, ...reply],
      promptTokens: prompt.length,
      maxTokens,
    })),
  );
  const scored = NGRAM_OPTIONS.map((drafter) => {
    const steps = replay.steps(drafter);
    const requests = played.map(({ timed }, at) =>
      withSteps(timed, steps[at] ?? [], checks, runsAgain),
    );
    const losses = played.map(({ timed }, at) =>
      Math.max(0, secondsOf(requests.slice(at, at + 1)) - TOLERATED_LOSS * secondsOf([timed])),
    );
    return { drafter, requests, score: secondsOf(requests) + sum(losses) };
  }).sort((a, b) => a.score - b.score);
  const ngrams = scored
    .filter((one) => one === scored.find(({ drafter }) => drafter.kind === one.drafter.kind))
    .map(({ drafter, requests }) => ({ drafter, requests }));
  return { checks, ngrams };
}

function withSteps(
  plain: TimedRequest,
  steps: readonly Step[],
  checks: CheckCost,
  runsAgain: boolean,
): TimedRequest {
  const drafted = sum(steps.map((step) => step.drafted));
  if (drafted === 0) return plain;
  const pass = (tokens: number): number => tokenSeconds(plain) + extraSeconds(checks, tokens);
  const each = steps.map(
    ({ drafted, accepted }) =>
      pass(drafted + 1) + (runsAgain && accepted < drafted ? pass(accepted + 1) : 0),
  );
  const drafts = { drafted, accepted: sum(steps.map((step) => step.accepted)) };
  return { ...plain, generationSeconds: sum(each), drafts };
}

/**
 * A request with a model's drafts of `length` tokens, from one with longer drafts that had no least
 * confidence. Each drafted token is taken to stand with one chance, and to cost the same.
 */
export function withLength(
  plain: TimedRequest,
  seen: TimedRequest,
  checks: CheckCost,
  length: number,
): TimedRequest {
  const { drafted = 0, accepted = 0 } = seen.drafts ?? {};
  const steps = seen.outputTokens - 1 - accepted;
  if (drafted === 0 || steps < 1) return plain;
  const seenLength = Math.max(1, drafted / steps);
  const tokensPerStep = (chance: number, most: number): number =>
    (1 - chance ** (most + 1)) / (1 - chance);
  let chance = 0;
  for (let bit = 0.5; bit > 0.001; bit /= 2) {
    if (tokensPerStep(chance + bit, seenLength) <= 1 + accepted / steps) chance += bit;
  }
  const pass = (tokens: number): number => tokenSeconds(plain) + extraSeconds(checks, tokens + 1);
  const drafting = Math.max(0, seen.generationSeconds / steps - pass(seenLength)) / seenLength;
  const perToken = (pass(length) + length * drafting) / tokensPerStep(chance, length);
  return {
    ...plain,
    promptSeconds: seen.promptSeconds,
    generationSeconds: (plain.outputTokens - 1) * perToken,
  };
}

function tokenSeconds({ generationSeconds, outputTokens }: TimedRequest): number {
  return generationSeconds / Math.max(1, outputTokens - 1);
}
