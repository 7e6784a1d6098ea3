/** Scores drafters on paper, from replies that were generated without one. Forecasts never prove. */
import { mean, sum } from "simple-statistics";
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
  /** Each request with the drafter that the others would choose. The best's own requests flatter it. */
  heldOut: TimedRequest[];
  /** The best beside a model drafter, which they must leave the guesses that it makes better. */
  partners: { drafter: NgramDrafter; requests: Lookups[] }[];
}

/** The passes of one request in which an n-gram drafter had a guess. */
export interface Lookups {
  passes: number;
  accepted: number;
  /** What those passes took, counted in the request's plain tokens. */
  cost: number;
}

const MATCHES = [2, 3, 4, 6, 8, 12, 16, 24];
/** With the model's own token, each makes a batch that kernels divide evenly. */
const LENGTHS = [3, 7, 11, 15, 23, 31, 47, 63];
/** A setting may cost one request this much before that counts against it twice over. */
const TOLERATED_LOSS = 1.02;
/** A partner is chosen for each of these speeds of a model drafter, over none, on repeated text. */
const MODEL_SPEEDS = [1.5, 2, 2.5, 3, 4];
/** The least sizes. A model guesses what shorter ones do, and a few prompts hide their rare misses. */
const PARTNER = { match: 6, length: 15 } as const;
/** The chance that a model drafter guesses a token which an n-gram drafter does. */
const REPEATED_CHANCE = 0.95;
const NO_LOOKUPS: Lookups = { passes: 0, accepted: 0, cost: 0 };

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
  const options = NGRAM_OPTIONS.map((drafter) => {
    const steps = replay.steps(drafter);
    const each = played.map(({ timed }, at) =>
      withSteps(timed, steps[at] ?? [], checks, runsAgain),
    );
    const requests = each.map(({ request }) => request);
    const costs = played.map(({ timed }, at) => {
      const seconds = secondsOf(requests.slice(at, at + 1));
      return seconds + Math.max(0, seconds - TOLERATED_LOSS * secondsOf([timed]));
    });
    const lookups = each.map((one) => one.lookups);
    return { drafter, requests, lookups, costs };
  });
  // A few prompts favour some match by luck, which its neighbours do not share.
  const scored = options
    .map((one) => {
      const near = options.filter((other) => areNeighbours(one.drafter, other.drafter));
      const costs = played.map((_, at) => mean([one, ...near].map(({ costs }) => costs[at] ?? 0)));
      return { ...one, costs, score: sum(costs) };
    })
    .sort((a, b) => a.score - b.score);
  const ngrams = scored
    .filter((one) => one === scored.find(({ drafter }) => drafter.kind === one.drafter.kind))
    .map(({ drafter, requests }) => ({ drafter, requests }));
  const heldOut = played.map(({ timed }, at) => {
    const others = ({ costs }: { costs: number[] }): number => sum(costs.toSpliced(at, 1));
    return scored.toSorted((a, b) => others(a) - others(b))[0]?.requests[at] ?? timed;
  });
  const sure = scored.filter(
    ({ drafter: { match, length } }) => match >= PARTNER.match && length >= PARTNER.length,
  );
  const best = MODEL_SPEEDS.flatMap((speed) => {
    const saved = ({ lookups }: { lookups: Lookups[] }): number =>
      sum(lookups.map(({ passes, accepted, cost }) => (passes + accepted) / speed - cost));
    return sure.toSorted((a, b) => saved(b) - saved(a)).slice(0, 1);
  });
  const partners = [...new Set(best)].map(({ drafter, lookups }) => ({
    drafter,
    requests: lookups,
  }));
  return { checks, ngrams, heldOut, partners };
}

function areNeighbours(a: NgramDrafter, b: NgramDrafter): boolean {
  const alike = a.kind === b.kind && a.length === b.length && a.least === b.least;
  return alike && Math.abs(MATCHES.indexOf(a.match) - MATCHES.indexOf(b.match)) <= 1;
}

function withSteps(
  plain: TimedRequest,
  steps: readonly Step[],
  checks: CheckCost,
  runsAgain: boolean,
): { request: TimedRequest; lookups: Lookups } {
  const guessed = steps.filter((step) => step.drafted > 0);
  if (guessed.length === 0) return { request: plain, lookups: NO_LOOKUPS };
  const token = tokenSeconds(plain);
  const pass = (tokens: number): number => token + extraSeconds(checks, tokens);
  const seconds = sum(
    guessed.map(
      ({ drafted, accepted }) =>
        pass(drafted + 1) + (runsAgain && accepted < drafted ? pass(accepted + 1) : 0),
    ),
  );
  const accepted = sum(guessed.map((step) => step.accepted));
  const drafts = { drafted: sum(guessed.map((step) => step.drafted)), accepted };
  return {
    request: {
      ...plain,
      generationSeconds: seconds + (steps.length - guessed.length) * token,
      drafts,
    },
    lookups: { passes: guessed.length, accepted, cost: seconds / token },
  };
}

/**
 * A request with a model's drafts of `length` tokens, from one with longer drafts that had no least
 * confidence. Each drafted token is taken to stand with one chance, and to cost the same. A partner's
 * `lookups` take the easiest tokens, and so lower that chance.
 */
export function withLength(
  plain: TimedRequest,
  seen: TimedRequest,
  checks: CheckCost,
  length: number,
  lookups: Lookups = NO_LOOKUPS,
): TimedRequest {
  const { drafted = 0, accepted = 0 } = seen.drafts ?? {};
  const steps = seen.outputTokens - 1 - accepted;
  if (drafted === 0 || steps < 1) return plain;
  const seenLength = Math.max(1, drafted / steps);
  const tokensPerStep = (chance: number, most: number): number =>
    (1 - chance ** (most + 1)) / (1 - chance);

  const seenPerStep = 1 + accepted / steps;
  const tokensLeft = plain.outputTokens - 1 - lookups.passes - lookups.accepted;
  const stepsLeft =
    (plain.outputTokens - 1 - lookups.passes) / seenPerStep -
    lookups.accepted / Math.max(seenPerStep, tokensPerStep(REPEATED_CHANCE, seenLength));
  let chance = 0;
  for (let bit = 0.5; bit > 0.001; bit /= 2) {
    if (stepsLeft * tokensPerStep(chance + bit, seenLength) <= tokensLeft) chance += bit;
  }
  const pass = (tokens: number): number => tokenSeconds(plain) + extraSeconds(checks, tokens + 1);
  const drafting = Math.max(0, seen.generationSeconds / steps - pass(seenLength)) / seenLength;
  const perToken = (pass(length) + length * drafting) / tokensPerStep(chance, length);
  return {
    ...plain,
    promptSeconds: seen.promptSeconds,
    generationSeconds: tokensLeft * perToken + lookups.cost * tokenSeconds(plain),
  };
}

function tokenSeconds({ generationSeconds, outputTokens }: TimedRequest): number {
  return generationSeconds / Math.max(1, outputTokens - 1);
}
