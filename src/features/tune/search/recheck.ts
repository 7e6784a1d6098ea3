/** Every changed flag must earn its place, and the leader of a close race is often only the luckiest. */
import { settingsProblem } from "../../../engines/cache-types.ts";
import { changedSettings } from "../../../engines/compare-settings.ts";
import { PLACEMENT } from "../../../engines/settings.ts";
import type { SearchContext } from "./context.ts";
import type { Candidate } from "./problem.ts";
import { type Adopted, type Rated, race } from "./race/race.ts";

/**
 * A finalist on text costs minutes, and a second look seconds. One slow probe of the incumbent
 * gives every rival a lead that looks clear, and its flag would ride along with a real gain.
 */
const SURE_ON_TEXT = 1.5;

/** Races the best setting against itself without each doubtful change, and drops those that fail to win again. */
export async function recheck(
  context: SearchContext,
  start: Rated,
  adopted: readonly Adopted[],
): Promise<Rated> {
  let best = start;
  for (const { undo, ratio, proposal, clear } of adopted) {
    const { candidate } = best;
    const settings = { ...candidate.settings, ...undo };
    const names = changedSettings(candidate.settings, settings);
    const placer = context.placer(candidate);
    // Layers that moved with a change are judged by a forecast, which has no luck in it.
    if (names.length === 0 || names.some((name) => PLACEMENT.includes(name))) continue;
    if (clear && (!context.problem.texts || ratio >= SURE_ON_TEXT)) continue;
    if (
      !placer.fits(settings) ||
      !placer.ramHolds(settings) ||
      settingsProblem(settings, candidate.model)
    )
      continue;
    const without = { ...candidate, settings };
    const again = await race(context, without, [
      { ...proposal, stage: "recheck", rivals: [candidate], mustProve: true },
    ]);
    // A race that the budget cut off says nothing.
    if (again.ranking.length > 0 && again.adopted.length === 0)
      best = { candidate: without, ratio: best.ratio / ratio };
  }
  return best;
}

/** A smaller cache's lead over `best` by a second race, before its loss and its proof are paid for. */
export async function recheckCache(
  context: SearchContext,
  best: Candidate,
  option: Rated,
): Promise<Rated> {
  const { candidate } = option;
  const moved = changedSettings(best.settings, candidate.settings).some((name) =>
    PLACEMENT.includes(name),
  );
  if (moved || !context.problem.texts || context.runner.slowLoads) return option;
  const again = await race(context, best, [
    { stage: "recheck", rivals: [candidate], atDepth: true },
  ]);
  return { candidate, ratio: again.lossy[0]?.ratio ?? option.ratio };
}
