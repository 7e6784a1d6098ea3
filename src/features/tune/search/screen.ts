/** The quick part of a search: from short probes, the candidates that are worth confirming. */
import { cacheRank } from "../../../engines/cache-types.ts";
import { changedSettings, pickSettings } from "../../../engines/compare-settings.ts";
import { SETTINGS } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import { chooseBuild } from "./builds.ts";
import type { Finalist } from "./confirm/verdict.ts";
import type { SearchContext } from "./context.ts";
import { refit } from "./placement/refit.ts";
import { type Candidate, sameDeployment } from "./problem.ts";
import { CACHE_ENTRY, CACHE_PREMIUM, cannotDiffer } from "./race/group.ts";
import { type Rated, race } from "./race/race.ts";
import { unlessOutOfTime } from "./runner.ts";
import { announceGuess, planRest } from "./schedule.ts";
import type { Step } from "./stages/all.ts";
import { proposalsOf } from "./stages/stage.ts";

export interface Screening {
  finalists: Finalist[];
  /** Lossy candidates that are no finalists, against the best exact one. */
  passedOver: Rated[];
}

export async function screen(context: SearchContext, steps: readonly Step[]): Promise<Screening> {
  announceGuess(context);
  const { baseline, incumbent: start } = await chooseBuild(context, (first) =>
    planRest(
      context,
      first.baseline,
      { incumbent: first.incumbent, start: first.incumbent },
      steps,
    ),
  );
  let best: Rated = {
    candidate: start,
    ratio: context.cost((baseline ?? start).pace) / context.cost(start.pace),
  };
  let lossy: Rated[] = [];
  for (const [index, step] of steps.entries()) {
    const state = { incumbent: best.candidate, start };
    const proposals = proposalsOf(context, step, state);
    if (proposals.length === 0) continue;
    planRest(context, baseline, state, steps.slice(index));
    const result = await race(context, best.candidate, proposals);
    lossy = [...lossy.map((one) => carried(one, best.candidate, result.best)), ...result.lossy];
    best = { candidate: result.best.candidate, ratio: best.ratio * result.best.ratio };
  }

  const fitted = async (role: Finalist["role"], { candidate, ratio }: Rated): Promise<Finalist> => {
    const result = await unlessOutOfTime(refit(context, candidate, start.settings));
    context.log.skipUnfinished();
    return { role, candidate: result ?? candidate, ratio };
  };
  const entered = lossyFinalist(context, lossy);
  const finalists = entered ? [await fitted("lossy", entered)] : [];
  const exact = await fitted("exact", best);
  if (!baseline || !cannotDiffer(baseline, exact.candidate, context.problem))
    finalists.unshift(exact);
  if (baseline) finalists.unshift({ role: "baseline", candidate: baseline, ratio: 1 });
  return { finalists, passedOver: fastestOfEachRank(lossy).filter((one) => one !== entered) };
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

/** Each further step down in size must earn its own premium. */
function lossyFinalist({ problem }: SearchContext, options: readonly Rated[]): Rated | undefined {
  const worth = ({ candidate, ratio }: Rated): number =>
    ratio / CACHE_PREMIUM ** cacheRank(candidate.settings);
  return options
    .filter(({ ratio }) => ratio >= CACHE_ENTRY[problem.mode])
    .filter(({ candidate }) => cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv))
    .sort((a, b) => worth(b) - worth(a))[0];
}

function fastestOfEachRank(options: readonly Rated[]): Rated[] {
  const fastestFirst = options.toSorted((a, b) => b.ratio - a.ratio);
  return CACHE_TYPES.flatMap(
    (_, rank) => fastestFirst.find(({ candidate }) => cacheRank(candidate.settings) === rank) ?? [],
  );
}
