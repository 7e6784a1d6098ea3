/** Speculative decoding. Each candidate costs a load, so forecasts choose the few that get one. */
import { displacedBytes, withRoomFor } from "../placement/drafter-room.ts";
import { isDeepStrictEqual } from "node:util";
import { type Drafter, type Drafting, runsWeights } from "../../../../engines/drafting.ts";
import { hasAttention } from "../../../../model/attention.ts";
import { cacheRank } from "../../../../engines/cache-types.ts";
import { type Lookups, withLength } from "../../../../measure/drafting/forecast.ts";
import { isRandomWords } from "../../../../measure/text/prompt.ts";
import {
  type Measured,
  secondsOf,
  speedsOver,
  type TimedRequest,
} from "../../../../measure/text/timed-requests.ts";
import type { SearchContext } from "../context.ts";
import type { Candidate, Mode, OfferedDrafter } from "../problem.ts";
import { CACHE_PREMIUM } from "../race/group.ts";
import type { TextRace, TextResult, TextStage } from "../race/text-race.ts";

/** The load without a drafter counts too. */
const MOST_LOADS: Readonly<Record<Mode, number>> = { quick: 4, thorough: 16 };
const MOST_MODELS: Readonly<Record<Mode, number>> = { quick: 1, thorough: 3 };
/** A smaller forecast gain is not worth a load, nor a smaller measured one a finalist. */
export const DRAFT_PREMIUM = 1.03;
/** A model costs memory, and its forecast shares the noise of the loads that it came from. */
const MODEL_PREMIUM = 1.05;
/** One load must show this much, or the flag may only ride along with the drafter. */
const ATTENTION_PREMIUM = 1.05;
/** Long enough to show how acceptance falls off. DFlash and DSpark draft a block at no further cost. */
const FIRST_LENGTH = { stepwise: 5, block: 15 } as const;
const PLAIN_LENGTHS = { first: 3, gaining: [5, 2, 7], losing: [2, 1] } as const;
const LENGTHS = [1, 2, 3, 4, 5, 7, 11, 15];
/** Ending a draft at a doubtful token saves so much that a model this far behind may yet gain. */
const DOUBTFUL = { confidence: 0.75, length: 15, leastRatio: 0.8 } as const;

/** `ratio` is a forecast. */
interface Plan {
  drafting: Drafting;
  ratio: number;
}

export const drafting: TextStage = {
  name: "drafting",

  loads(context, incumbent) {
    const { pins, mode, given } = context.problem;
    if (pins.drafting !== undefined || isRandomWords(context.problem.workload.text)) return 0;
    if (incumbent.engine.traits.ownDefaults && kindsOf(incumbent).length === 0) return 0;
    const ngrams = kindsOf(incumbent).filter((kind) => !runsWeights({ kind })).length;
    const models = modelsOf(context, incumbent).length;
    const loads = mode === "quick" ? Math.sign(ngrams) + 2 * models : ngrams + 4 * models;
    const own = Math.sign(given?.drafting?.length ?? 0);
    const plain = Number(loads + own > 0 && mayDropFlash(context, incumbent));
    return Math.min(MOST_LOADS[mode], 1 + loads + own + plain);
  },

  async search(race) {
    const { context, incumbent } = race;
    const own = context.problem.given?.drafting ?? [];
    const ownResult = own.length > 0 ? await tryDrafting(race, own) : null;
    await tryNgrams(race);
    const ngram = bestOf(race.results.filter(isNgramOnly));
    for (const model of modelsOf(context, incumbent)) {
      const isOwn = own.length === 1 && own[0]?.kind === model.kind && own[0].file === model.file;
      const attempt = incumbent.engine.traits.ownDefaults ? tryLengths : tryModel;
      await attempt(race, model, isOwn ? ownResult : null, ngram);
    }
    const isLossy = ({ candidate }: TextResult): boolean =>
      cacheRank(candidate.settings) > cacheRank(incumbent.settings);
    // One that proved too large would have to move, and its time would be of another placement.
    const fitting = race.results.filter(
      ({ candidate: { settings } }) =>
        !settings.drafting?.some(runsWeights) || context.placer(incumbent).fits(settings),
    );
    const exacts = fitting.filter((one) => !isLossy(one));
    const best = bestOf(exacts);
    // The user's own needs no lead over none, and gives way only to a clear one.
    const kept =
      ownResult &&
      exacts.includes(ownResult) &&
      ownResult.ratio * DRAFT_PREMIUM >= (best?.ratio ?? DRAFT_PREMIUM);
    const chosen = kept ? ownResult : best;
    // Flash attention can cost an n-gram drafter all the gain that was forecast.
    const hopeful = chosen ?? exacts.find(isNgramOnly);
    const plain = hopeful && (await withoutFlash(race, hopeful));
    const exact = plain && (chosen || bestOf([plain])) ? plain : chosen;
    const lossy = bestOf(fitting.filter(isLossy));
    return {
      exact,
      lossy: lossy && lossy.ratio >= CACHE_PREMIUM * (exact?.ratio ?? 1) ? lossy : null,
    };
  },
};

/** Probes use random tokens, on which a drafter does nothing like its real work. */
export function withoutDrafting(context: SearchContext, candidate: Candidate): Candidate {
  const { texts, pins } = context.problem;
  if (!candidate.settings.drafting?.length || pins.drafting !== undefined) return candidate;
  if (texts && !isRandomWords(texts.id))
    return { ...candidate, settings: { ...candidate.settings, drafting: [] } };
  context.log.warn(
    "drafting-unjudged",
    "Random tokens say nothing of a drafter, so the command keeps its own. Judge it with --workload mixed.",
  );
  return candidate;
}

function mayDropFlash(context: SearchContext, candidate: Candidate): boolean {
  const { engine, model, settings } = candidate;
  const placer = context.placer(candidate);
  const onCpu = settings.cpuOnly || settings.ngl === 0 || placer.deviceNames.length === 0;
  const free = context.problem.pins.fa === undefined && engine.facts.settings.includes("fa");
  const plain = { ...settings, fa: false };
  if (!onCpu || !free || !settings.fa || settings.ctv !== "f16" || !hasAttention(model))
    return false;
  return placer.fits(plain) && placer.ramHolds(plain);
}

/** The CPU's flash attention is slow on batches as small as a draft, which no probe times. `null` unless doing without is faster. */
async function withoutFlash(race: TextRace, best: TextResult): Promise<TextResult | null> {
  const { context } = race;
  const { candidate } = best;
  if (race.loads >= MOST_LOADS[context.problem.mode] || !mayDropFlash(context, candidate))
    return null;
  const plain = await race.time({ ...candidate, settings: { ...candidate.settings, fa: false } });
  return plain && plain.ratio >= ATTENTION_PREMIUM * race.ratioOf(best.run) ? plain : null;
}

function isNgramOnly({ candidate }: TextResult): boolean {
  return !candidate.settings.drafting?.some(runsWeights);
}

function kindsOf({ engine }: Candidate): readonly string[] {
  return engine.traits.draftKinds ?? [];
}

function modelsOf({ problem }: SearchContext, incumbent: Candidate): OfferedDrafter[] {
  const usable = (problem.drafters ?? []).filter(({ kind }) => kindsOf(incumbent).includes(kind));
  return usable.slice(0, MOST_MODELS[problem.mode]);
}

function bestOf(results: readonly TextResult[]): TextResult | null {
  const gaining = results.filter(
    ({ candidate, ratio }) =>
      ratio >= (candidate.settings.drafting?.some(runsWeights) ? MODEL_PREMIUM : DRAFT_PREMIUM),
  );
  return gaining.sort((a, b) => b.ratio - a.ratio)[0] ?? null;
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
    const requests = base.forecast?.heldOut ?? [];
    const run = measuredAs(requests);
    context.forecast = {
      drafting: [best.drafter],
      ratio: race.ratioOf(run),
      gains: race.ratiosByKind(run),
      replies: requests.map(
        (one, at) => secondsOf(base.requests?.slice(at, at + 1) ?? []) / secondsOf([one]) || 1,
      ),
    };
    return;
  }
  const thorough = context.problem.mode === "thorough";
  for (const { drafter, ratio, run } of thorough ? usable : usable.slice(0, 1)) {
    if (await tryDrafting(race, [drafter], ratio)) continue;
    race.assume({ ...incumbent, settings: { ...incumbent.settings, drafting: [drafter] } }, run);
  }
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
  { kind, file, model }: OfferedDrafter,
  own: TextResult | null,
  ngram: TextResult | null,
): Promise<void> {
  const named: Drafter = { kind, ...(file !== undefined && { file }) };
  const length = FIRST_LENGTH[/dflash|dspark/.test(kind) ? "block" : "stepwise"];
  const first = own ?? (await tryDrafting(race, [{ ...named, length, confidence: 0 }]));
  const drafter = first?.candidate.settings.drafting?.at(-1);
  if (!first || !drafter) return;

  const partners = (race.base.forecast?.partners ?? []).filter((one) =>
    kindsOf(race.incumbent).includes(one.drafter.kind),
  );
  const bestWith = (partner?: (typeof partners)[number]): Plan =>
    fastest(
      LENGTHS.map((length) => ({
        drafting: [...(partner ? [partner.drafter] : []), { ...drafter, length, confidence: 0 }],
        ratio: forecastAt(race, first, length, partner?.requests),
      })),
    );
  const alone = bestWith();
  const best = fastest([alone, ...partners.map(bestWith)]);
  const changed = (change: Partial<Drafter>): Drafting =>
    best.drafting.map((one) => (runsWeights(one) ? { ...one, ...change } : one));
  const promising = best.ratio >= DRAFT_PREMIUM * (ngram?.ratio ?? 1);
  // A short draft on the CPU may read less than the layers do that the drafter would put there.
  const displaced = displacedBytes(race, first.candidate.settings);
  const onCpu =
    (best.drafting.at(-1)?.length ?? 0) * (model?.summary.bytesPerToken ?? Infinity) < displaced;
  if (promising) await tryDrafting(race, onCpu ? changed({ onCpu }) : best.drafting, best.ratio);
  if (alone.ratio < DOUBTFUL.leastRatio) return;
  const thorough = race.context.problem.mode === "thorough";
  if (thorough || (!promising && !own))
    await tryDrafting(race, changed({ length: DOUBTFUL.length, confidence: DOUBTFUL.confidence }));
  if (!thorough) return;
  if (promising) await tryDrafting(race, alone.drafting, alone.ratio);
  if (displaced > 0 && model)
    await tryDrafting(race, onCpu ? best.drafting : changed({ onCpu: true }));
}

/** Other engines neither count their drafts nor end one early, so no forecast can choose a length. */
async function tryLengths(
  race: TextRace,
  { kind, file }: OfferedDrafter,
  own: TextResult | null,
): Promise<void> {
  const timeAt = (length: number): Promise<TextResult | null> =>
    tryDrafting(race, [{ kind, ...(file !== undefined && { file }), length }]);
  const first = own ?? (await timeAt(PLAIN_LENGTHS.first));
  if (!first || first.ratio < DOUBTFUL.leastRatio) return;
  const next = PLAIN_LENGTHS[first.ratio > MODEL_PREMIUM ? "gaining" : "losing"];
  for (const length of race.context.problem.mode === "quick" ? next.slice(0, 1) : next)
    await timeAt(length);
}

function fastest(plans: readonly Plan[]): Plan {
  return plans.reduce((best, one) => (one.ratio > best.ratio ? one : best));
}

/** Its ratio at that length, alone or beside the n-gram drafter that makes these lookups. */
function forecastAt(
  race: TextRace,
  { candidate, run }: TextResult,
  length: number,
  lookups: readonly Lookups[] = [],
): number {
  const { context, incumbent, base } = race;
  // The drafter's memory may have cost the model layers.
  const tg =
    context.placer(incumbent).offloadCost?.tg(candidate.settings, incumbent) ?? incumbent.pace.tg;
  const requests = (base.requests ?? []).map((plain, at) =>
    withLength(
      { ...plain, generationSeconds: (plain.generationSeconds * incumbent.pace.tg) / tg },
      run.requests?.[at] ?? plain,
      base.forecast?.checks ?? [],
      length,
      lookups[at],
    ),
  );
  return race.ratioOf(measuredAs(requests));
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
  const settings = withRoomFor(race, wanted) ?? withRoomFor(race, onCpu);
  if (!settings) return null;
  const tg = placer.offloadCost?.tg(settings, incumbent, incumbent.paceDepth) ?? incumbent.pace.tg;
  const result = await race.time(
    { ...incumbent, settings, pace: { ...incumbent.pace, tg } },
    expected,
  );
  if (!result) return null;
  // Checking a draft takes larger buffers too, which only a load shows.
  placer.learn(settings, result.run.report);
  return result;
}
