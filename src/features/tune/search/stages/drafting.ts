/** Speculative decoding. Each candidate costs a load, so forecasts choose the few that get one. */
import { type Drafter, type Drafting, runsWeights } from "../../../../engines/drafting.ts";
import { withLength } from "../../../../measure/drafting/forecast.ts";
import {
  type Measured,
  secondsOf,
  speedsOver,
  type TimedRequest,
} from "../../../../measure/text/timed-requests.ts";
import type { SearchContext } from "../context.ts";
import type { Candidate, Mode, OfferedDrafter } from "../problem.ts";
import type { TextRace, TextResult, TextStage } from "../race/text-race.ts";
import { isDeepStrictEqual } from "node:util";

/** The load without a drafter counts too. */
const MOST_LOADS: Readonly<Record<Mode, number>> = { quick: 4, thorough: 16 };
const MOST_MODELS: Readonly<Record<Mode, number>> = { quick: 1, thorough: 3 };
/** A smaller forecast gain is not worth a load, nor a smaller measured one a finalist. */
export const DRAFT_PREMIUM = 1.03;
/** Long enough to show how acceptance falls off. DFlash and DSpark draft a block at no further cost. */
const FIRST_LENGTH = { stepwise: 5, block: 15 } as const;
const LENGTHS = [1, 2, 3, 4, 5, 7, 11, 15];
/** Ending a draft at a doubtful token saves so much that a model this far behind may yet gain. */
const DOUBTFUL = { confidence: 0.75, length: 15, leastRatio: 0.8 } as const;

export const drafting: TextStage = {
  name: "drafting",

  loads(context, incumbent) {
    const { pins, mode, given } = context.problem;
    if (pins.drafting !== undefined) return 0;
    const ngrams = kindsOf(incumbent).filter((kind) => !runsWeights({ kind })).length;
    const models = modelsOf(context, incumbent).length;
    const loads = mode === "quick" ? Math.sign(ngrams) + 2 * models : ngrams + 4 * models;
    return Math.min(MOST_LOADS[mode], 1 + loads + Math.sign(given?.drafting?.length ?? 0));
  },

  async search(race) {
    const { context, incumbent } = race;
    const own = context.problem.given?.drafting ?? [];
    const ownResult = own.length > 0 ? await tryDrafting(race, own) : null;
    await tryNgrams(race);
    const ngram = bestOf(
      race.results.filter(({ candidate }) => !candidate.settings.drafting?.some(runsWeights)),
    );
    for (const model of modelsOf(context, incumbent)) {
      const isOwn = own.length === 1 && own[0]?.kind === model.kind && own[0].file === model.file;
      await tryModel(race, model, isOwn ? ownResult : null, ngram);
    }
    const best = bestOf(race.results);
    // The user's own needs no lead over none, and gives way only to a clear one.
    const kept = ownResult && ownResult.ratio * DRAFT_PREMIUM >= (best?.ratio ?? DRAFT_PREMIUM);
    return kept ? ownResult : best;
  },
};

/** Probes use random tokens, on which a drafter does nothing like its real work. */
export function withoutDrafting(context: SearchContext, candidate: Candidate): Candidate {
  const { texts, pins } = context.problem;
  if (!candidate.settings.drafting?.length || pins.drafting !== undefined) return candidate;
  if (texts) return { ...candidate, settings: { ...candidate.settings, drafting: [] } };
  context.log.warn(
    "drafting-unjudged",
    "Random tokens say nothing of a drafter, so the command keeps its own. Judge it with --workload mixed.",
  );
  return candidate;
}

function kindsOf({ engine }: Candidate): readonly string[] {
  return engine.traits.draftKinds ?? [];
}

function modelsOf({ problem }: SearchContext, incumbent: Candidate): OfferedDrafter[] {
  const usable = (problem.drafters ?? []).filter(({ kind }) => kindsOf(incumbent).includes(kind));
  return usable.slice(0, MOST_MODELS[problem.mode]);
}

function bestOf(results: readonly TextResult[]): TextResult | null {
  return (
    results.filter(({ ratio }) => ratio >= DRAFT_PREMIUM).sort((a, b) => b.ratio - a.ratio)[0] ??
    null
  );
}

function measuredAs(requests: TimedRequest[]): Measured {
  return { ...speedsOver(requests), requests };
}

async function tryNgrams(race: TextRace): Promise<void> {
  const { context, incumbent, base } = race;
  const has = (kind: string): boolean => kindsOf(incumbent).includes(kind);
  const gaining = (base.forecast?.ngrams ?? [])
    .map(({ drafter, requests }) => ({ drafter, run: measuredAs(requests) }))
    .map((one) => ({ ...one, ratio: race.ratioOf(one.run) }))
    .filter(({ ratio }) => ratio >= DRAFT_PREMIUM);
  const [best] = gaining;
  if (!best) return;
  const usable = gaining.filter(({ drafter }) => has(drafter.kind));
  if (usable.length === 0) {
    context.forecast = {
      drafting: [best.drafter],
      ratio: best.ratio,
      gains: race.ratiosByKind(best.run),
    };
    return;
  }
  const thorough = context.problem.mode === "thorough";
  for (const { drafter, ratio } of thorough ? usable : usable.slice(0, 1))
    await tryDrafting(race, [drafter], ratio);
  if (!thorough) return;
  // What these find depends on earlier requests, so no forecast covers them.
  const { match, length } = best.drafter;
  const sized = ["ngram-map-k", "ngram-map-k4v"].map((kind) => ({ kind, match, length }));
  for (const drafter of [...sized, { kind: "ngram-cache" }, { kind: "suffix" }]) {
    if (has(drafter.kind)) await tryDrafting(race, [drafter]);
  }
}

/** One load shows what the model's drafts cost and how they fare. The next has the best length by that. */
async function tryModel(
  race: TextRace,
  { kind, file }: OfferedDrafter,
  own: TextResult | null,
  ngram: TextResult | null,
): Promise<void> {
  const named: Drafter = { kind, ...(file !== undefined && { file }) };
  const length = FIRST_LENGTH[/dflash|dspark/.test(kind) ? "block" : "stepwise"];
  const first = own ?? (await tryDrafting(race, [{ ...named, length, confidence: 0 }]));
  const drafter = first?.candidate.settings.drafting?.at(-1);
  if (!first || !drafter) return;

  const [best] = LENGTHS.map((length) => ({
    length,
    ...forecastAt(race, first, length, ngram),
  })).sort((a, b) => b.paired - a.paired);
  if (!best) return;
  const partner = ngram?.candidate.settings.drafting ?? [];
  const withPartner = (change: Partial<Drafter>): Drafting => [
    ...partner,
    { ...drafter, ...change },
  ];
  const tuned = { length: best.length, confidence: 0 };
  const doubting = { length: DOUBTFUL.length, confidence: DOUBTFUL.confidence };
  const promising = best.paired >= DRAFT_PREMIUM * (ngram?.ratio ?? 1) && best.alone > 1;
  if (promising) await tryDrafting(race, withPartner(tuned), best.paired);
  if (best.alone < DOUBTFUL.leastRatio) return;
  const thorough = race.context.problem.mode === "thorough";
  if (thorough || (!promising && !own)) await tryDrafting(race, withPartner(doubting));
  if (!thorough) return;
  if (promising && partner.length > 0)
    await tryDrafting(race, [{ ...drafter, ...tuned }], best.alone);
  const { ngl, ncmoe } = first.candidate.settings;
  const costsLayers =
    ngl !== race.incumbent.settings.ngl || ncmoe !== race.incumbent.settings.ncmoe;
  if (costsLayers && file !== undefined)
    await tryDrafting(race, withPartner({ ...tuned, onCpu: true }));
}

/** Its ratio at that length: alone, and where the n-gram drafter takes the requests that it does better. */
function forecastAt(
  race: TextRace,
  { candidate, run }: TextResult,
  length: number,
  ngram: TextResult | null,
): { alone: number; paired: number } {
  const { context, incumbent, base } = race;
  // The drafter's memory may have cost the model layers.
  const tg =
    context.placer(incumbent).offloadCost?.tg(candidate.settings, incumbent) ?? incumbent.pace.tg;
  const slowed = (one: TimedRequest): TimedRequest => ({
    ...one,
    generationSeconds: (one.generationSeconds * incumbent.pace.tg) / tg,
  });
  const alone = (base.requests ?? []).map((plain, at) =>
    withLength(slowed(plain), run.requests?.[at] ?? plain, base.forecast?.checks ?? [], length),
  );
  const paired = alone.map((own, at) => {
    const other = ngram?.run.requests?.[at];
    if (!other || other.outputTokens < 2) return own;
    const generationSeconds =
      (slowed(other).generationSeconds * (own.outputTokens - 1)) / (other.outputTokens - 1);
    const looked = { ...own, generationSeconds };
    return secondsOf([looked]) < secondsOf([own]) ? looked : own;
  });
  return { alone: race.ratioOf(measuredAs(alone)), paired: race.ratioOf(measuredAs(paired)) };
}

/** With as many layers as fit beside it. `null` if it has no load left, was tried, or fails. */
async function tryDrafting(
  race: TextRace,
  wanted: Drafting,
  expected?: number,
): Promise<TextResult | null> {
  const { context, incumbent } = race;
  const tried = race.results.some(({ candidate }) =>
    isDeepStrictEqual(candidate.settings.drafting, wanted),
  );
  if (tried || race.loads >= MOST_LOADS[context.problem.mode]) return null;
  const placer = context.placer(incumbent);
  const onCpu = wanted.map((one) => (one.file === undefined ? one : { ...one, onCpu: true }));
  const [settings] = [wanted, onCpu].flatMap((drafting) => {
    const kept = { ...incumbent.settings, drafting };
    const fits = !drafting.some(runsWeights) || (placer.fits(kept) && placer.ramHolds(kept));
    return (fits ? kept : placer.place(kept)) ?? [];
  });
  if (!settings) return null;
  const tg = placer.offloadCost?.tg(settings, incumbent, incumbent.paceDepth) ?? incumbent.pace.tg;
  const result = await race.time(
    { ...incumbent, settings, pace: { ...incumbent.pace, tg } },
    expected,
  );
  if (!result) return null;
  // Checking a draft takes larger buffers too, which only a load shows.
  placer.learn(settings, result.run.report);
  if (!placer.fits(settings))
    result.candidate = { ...result.candidate, settings: placer.place(settings) ?? settings };
  return result;
}
