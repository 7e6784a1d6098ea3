/** Every changed flag must earn its place, and the leader of a close race is often only the luckiest. */
import { settingsProblem } from "../../../engines/cache-types.ts";
import { changedSettings } from "../../../engines/compare-settings.ts";
import { PLACEMENT } from "../../../engines/settings.ts";
import type { SearchContext } from "./context.ts";
import { type Adopted, type Rated, race } from "./race/race.ts";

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
    if (clear || names.length === 0 || names.some((name) => PLACEMENT.includes(name))) continue;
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
