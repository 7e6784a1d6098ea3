/** The quick part of a search: from short probes, the candidates that are worth confirming. */
import { TextRace } from "./race/text-race.ts";
import { isConcurrent } from "../../../measure/load/served.ts";
import { allGood } from "../../../measure/text/timed-requests.ts";
import { recheck, recheckCache } from "./recheck.ts";
import { cacheRank } from "../../../engines/cache-types.ts";
import { changedSettings, pickSettings } from "../../../engines/compare-settings.ts";
import { PLACEMENT, SETTINGS } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import { chooseBuild } from "./builds.ts";
import type { Finalist } from "./confirm/verdict.ts";
import type { SearchContext } from "./context.ts";
import { refit } from "./placement/refit.ts";
import { type Candidate, sameDeployment } from "./problem.ts";
import { CACHE_ENTRY, CACHE_PREMIUM, cannotDiffer } from "./race/group.ts";
import { type Adopted, race, type Rated } from "./race/race.ts";
import { unlessOutOfTime } from "./runner.ts";
import { announceGuess, fitWorkload, planRest, planText } from "./schedule.ts";
import { type Step, TEXT_STAGES } from "./stages/all.ts";
import { proposalsOf } from "./stages/stage.ts";
import type { Engine } from "../../../engines/engine.ts";

const CLEAR_TEXT_LEAD = 1.1;
const LEAST_PROVABLE = 1.03;

export interface Screening {
  finalists: Finalist[];
  /** Lossy candidates that are no finalists, against the best exact one. */
  passedOver: Rated[];
}

export async function screen(
  context: SearchContext,
  allSteps: readonly Step[],
  engines: readonly Engine[],
): Promise<Screening> {
  announceGuess(context);
  const { baseline, incumbent: start } = await chooseBuild(context, engines, (first) => {
    fitWorkload(context, first.incumbent);
    planRest(
      context,
      first.baseline,
      { incumbent: first.incumbent, start: first.incumbent },
      allSteps,
    );
  });
  const steps = inOrder(context, allSteps, start);
  const opening: Rated = {
    candidate: start,
    ratio: context.cost((baseline ?? start).pace) / context.cost(start.pace),
  };
  let best = opening;
  let lossy: Rated[] = [];
  const adopted: Adopted[] = [];
  for (const [index, step] of steps.entries()) {
    const state = { incumbent: best.candidate, start };
    const proposals = proposalsOf(context, step, state);
    if (proposals.length === 0) continue;
    planRest(context, baseline, state, steps.slice(index));
    const result = await race(context, best.candidate, proposals);
    lossy = [...lossy.map((one) => carried(one, best.candidate, result.best)), ...result.lossy];
    best = { candidate: result.best.candidate, ratio: best.ratio * result.best.ratio };
    adopted.push(...result.adopted);
  }
  // The confirmation is the test of a change that stands alone.
  const alone =
    adopted.length === 1 &&
    baseline &&
    !context.problem.texts &&
    cannotDiffer(
      baseline,
      { ...best.candidate, settings: { ...best.candidate.settings, ...adopted[0]?.undo } },
      context.problem,
    );
  if (!alone && !context.runner.slowLoads) best = await recheck(context, best, adopted);
  // A lead that no confirmation could prove would only ride along with a drafter's.
  if (context.problem.texts && best.ratio < LEAST_PROVABLE * opening.ratio) best = opening;

  const fitted = async (role: Finalist["role"], { candidate, ratio }: Rated): Promise<Finalist> => {
    const result = await unlessOutOfTime(refit(context, candidate, start.settings));
    context.log.skipUnfinished();
    return { role, candidate: result ?? candidate, ratio };
  };
  const smaller = fastestOfEachRank(lossy);
  const likely: Rated[] = [];
  for (const option of mayWin(context, smaller)) {
    const again = await recheckCache(context, best.candidate, option);
    smaller[smaller.indexOf(option)] = again;
    if (again.ratio >= CACHE_PREMIUM) likely.push(again);
  }
  const exact = await fitted("exact", best);
  const onText = await searchText(context, baseline, exact);
  const { finalists, refused } = await withinLimit(context, [
    ...(baseline ? [{ role: "baseline" as const, candidate: baseline, ratio: 1 }] : []),
    ...onText.filter(({ candidate }) => !baseline || mayDiffer(context, baseline, candidate)),
  ]);
  let entered: Rated | undefined;
  for (const option of likely) {
    if (await context.losses.admits(option.candidate, finalists)) entered = option;
    if (entered) break;
  }
  const last = onText.findLast(({ role }) => role === "exact") ?? exact;
  if (entered && finalists.at(-1)?.role !== "lossy")
    finalists.push(...withTextChanges(context, await fitted("lossy", entered), exact, last));
  // These lack what was found on text, such as a drafter, and so its gain.
  const others = smaller
    .filter((one) => one !== entered)
    .map(({ candidate, ratio }) => ({ candidate, ratio: (ratio * exact.ratio) / last.ratio }));
  return { finalists, passedOver: [...refused, ...others] };
}

/** Refuses those whose cache may lose too much, unless there is no other way to run at all. */
async function withinLimit(
  { losses }: SearchContext,
  entered: readonly Finalist[],
): Promise<{ finalists: Finalist[]; refused: Finalist[] }> {
  const admitted: Finalist[] = [];
  for (const one of entered) if (await losses.admits(one.candidate, admitted)) admitted.push(one);
  const finalists = admitted.length > 0 ? admitted : entered.filter(({ role }) => role !== "lossy");
  return { finalists, refused: entered.filter((one) => !finalists.includes(one)) };
}

/** Several users fill a batch that is longer than the mean prompt. */
function mayDiffer({ problem }: SearchContext, a: Candidate, b: Candidate): boolean {
  const shared = isConcurrent(problem.workload.text?.load);
  return !cannotDiffer(a, b, problem) || (shared && a.settings.batch !== b.settings.batch);
}

/** Under a budget, urgent steps come straight after the first. */
function inOrder(
  { runner }: SearchContext,
  steps: readonly Step[],
  start: Candidate,
): readonly Step[] {
  if (runner.budgetSeconds === Infinity || runner.slowLoads) return steps;
  const early = (step: Step): boolean =>
    step === steps[0] || step.some((stage) => stage.isUrgent?.(start));
  return [...steps.filter(early), ...steps.filter((step) => !early(step))];
}

/** The best by the probes, then the best of each stage that needs text, and last a lossy one of theirs. */
async function searchText(
  context: SearchContext,
  baseline: Candidate | null,
  exact: Finalist,
): Promise<Finalist[]> {
  const finalists = [exact];
  let smaller: Finalist | undefined;
  let race: TextRace | null = null;
  for (const stage of context.problem.texts ? TEXT_STAGES : []) {
    const last = finalists.at(-1) as Finalist;
    if (stage.loads(context, last.candidate) === 0) continue;
    planText(context, baseline, last.candidate);
    race = await TextRace.open(context, stage.name, last.candidate, race);
    const failed = !race && context.log.trials.at(-1)?.failure;
    const fallback = failed && stage.fallback?.(context, last.candidate);
    if (fallback) {
      race = await TextRace.open(context, stage.name, fallback);
      if (race) last.candidate = fallback;
    }
    const { exact: best, lossy } = (race && (await stage.search(race))) ?? {};
    if (lossy)
      smaller = {
        role: "lossy",
        candidate: lossy.candidate,
        ratio: lossy.ratio / (best?.ratio ?? 1),
      };
    // A baseline's own drafter is no gain over the baseline.
    const own = race?.results.find(
      ({ candidate }) =>
        baseline &&
        changedSettings(baseline.settings, candidate.settings).every((name) => name !== "drafting"),
    );
    last.ratio /= own?.ratio ?? 1;
    if (!best) continue;
    context.log.update(best.trial, { chosen: true });
    // Against a baseline that drafts, the same without a drafter is worth its runs only if it may win.
    // Nor is a setting that leaves users far behind, or outside their limits.
    const outdone =
      stage.name === "serving" &&
      (best.ratio >= CLEAR_TEXT_LEAD || !allGood(race ? [race.base] : []));
    if (outdone || (baseline?.settings.drafting?.length && best.ratio >= CLEAR_TEXT_LEAD))
      finalists.pop();
    finalists.push({ role: "exact", candidate: best.candidate, ratio: last.ratio * best.ratio });
  }
  return smaller ? [...finalists, smaller] : finalists;
}

/** A lossy finalist must face the last exact one on equal terms. None, if the two do not fit together. */
function withTextChanges(
  context: SearchContext,
  lossy: Finalist,
  exact: Finalist,
  last: Finalist,
): Finalist[] {
  if (last === exact) return [lossy];
  const { settings: best } = last.candidate;
  // A quantised V cache needs flash attention.
  const changed = changedSettings(exact.candidate.settings, best).filter(
    (name) => !PLACEMENT.includes(name) && name !== "fa",
  );
  const wanted = { ...lossy.candidate.settings, ...pickSettings(best, changed) };
  const placer = context.placer(lossy.candidate);
  const settings = placer.fits(wanted) ? wanted : placer.place(wanted);
  return settings ? [{ ...lossy, candidate: { ...lossy.candidate, settings } }] : [];
}

/**
 * A lossy candidate of an earlier step, once the incumbent has moved `from` there `to` here. It
 * takes a change that needs no memory, and with it the gain. Otherwise it falls behind by that gain.
 */
function carried({ candidate, ratio }: Rated, from: Candidate, to: Rated): Rated {
  const changed = changedSettings(from.settings, to.candidate.settings);
  const needsMemory =
    !sameDeployment(from, to.candidate) || changed.some((name) => SETTINGS[name].memory);
  if (needsMemory) return { candidate, ratio: ratio / to.ratio };
  if (changed.length === 0) return { candidate, ratio };
  const settings = { ...candidate.settings, ...pickSettings(to.candidate.settings, changed) };
  return { candidate: { ...candidate, settings }, ratio };
}

/** The most promising first. Each further step down in size must earn its own premium. */
function mayWin({ problem }: SearchContext, options: readonly Rated[]): Rated[] {
  const worth = ({ candidate, ratio }: Rated): number =>
    ratio / CACHE_PREMIUM ** cacheRank(candidate.settings);
  return options
    .filter(({ ratio }) => ratio >= CACHE_ENTRY[problem.mode])
    .filter(({ candidate }) => cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv))
    .sort((a, b) => worth(b) - worth(a));
}

function fastestOfEachRank(options: readonly Rated[]): Rated[] {
  const fastestFirst = options.toSorted((a, b) => b.ratio - a.ratio);
  return CACHE_TYPES.flatMap(
    (_, rank) => fastestFirst.find(({ candidate }) => cacheRank(candidate.settings) === rank) ?? [],
  );
}
