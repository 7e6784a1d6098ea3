import { cacheRank } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import { chooseBuild } from "./builds.ts";
import { actAlike, CACHE_ENTRY, CACHE_PREMIUM } from "./heat.ts";
import { unlessOutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import type { Candidate } from "./problem.ts";
import { type Rated, race } from "./race.ts";
import { Schedule } from "./schedule.ts";
import { settle } from "./settle.ts";
import { groupsFor, STEPS } from "./space.ts";
import type { Finalists } from "./verdict.ts";
import type { Workbench } from "./workbench.ts";

export interface Screening {
  finalists: Finalists<Candidate>;
  /** By the probes: the exact finalist over the baseline, and the smaller cache over that. */
  ratios: { exact: number; smallerCache: number };
  /** Smaller caches that are no finalists, against the exact one. */
  otherCaches: Rated[];
}

/** The cheap part: from short probes, the settings that are worth confirming. */
export async function screen(bench: Workbench): Promise<Screening> {
  const { problem, logbook } = bench;
  const schedule = new Schedule(bench);
  schedule.guess();
  const { baseline, incumbent: start } = await chooseBuild(bench, (first) =>
    schedule.plan(first, STEPS),
  );
  const cost = ({ pace }: Candidate): number => objective(pace, problem);
  let incumbent = start;
  let ratio = cost(baseline ?? start) / cost(start);
  let smallerCaches: Rated[] = [];
  for (const [index, step] of STEPS.entries()) {
    schedule.plan({ baseline, incumbent }, STEPS.slice(index));
    const standings = await race(bench, incumbent, groupsFor(bench, step, incumbent));
    incumbent = standings.best.candidate;
    ratio *= standings.best.ratio;
    smallerCaches = standings.smallerCaches;
  }
  // The best micro-batch depends on how attention is done.
  const rematch = problem.mode === "thorough" || problem.given?.fa === false;
  if (rematch && incumbent.settings.fa !== start.settings.fa) {
    const { best } = await race(bench, incumbent, groupsFor(bench, ["batch"], incumbent, "quick"));
    incumbent = best.candidate;
    ratio *= best.ratio;
  }

  const settled = async (finalist: Candidate): Promise<Candidate> => {
    const result = await unlessOutOfTime(settle(bench, finalist, start.settings));
    logbook.skipUnfinished();
    return result ?? finalist;
  };
  const entered = cacheFinalist(bench, smallerCaches);
  const smallerCache = entered && (await settled(entered.candidate));
  const exact = await settled(incumbent);
  return {
    finalists: {
      baseline,
      exact: baseline && actAlike(baseline, exact, problem) ? null : exact,
      smallerCache,
    },
    ratios: { exact: ratio, smallerCache: entered?.ratio ?? 1 },
    otherCaches: fastestOfEachRank(smallerCaches).filter((option) => option !== entered),
  };
}

/** Each further step down in size must earn its own premium. */
function cacheFinalist({ problem }: Workbench, options: readonly Rated[]): Rated | null {
  const worth = ({ candidate, ratio }: Rated): number =>
    ratio / CACHE_PREMIUM ** cacheRank(candidate.settings);
  const eligible = options.filter(
    ({ candidate, ratio }) =>
      ratio >= CACHE_ENTRY[problem.mode] &&
      cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv),
  );
  return eligible.sort((a, b) => worth(b) - worth(a))[0] ?? null;
}

function fastestOfEachRank(fastestFirst: readonly Rated[]): Rated[] {
  return CACHE_TYPES.flatMap(
    (_, rank) => fastestFirst.find(({ candidate }) => cacheRank(candidate.settings) === rank) ?? [],
  );
}
