import { type Comparison, comparePairs } from "../../../measure/stats/comparison.ts";
import type { Arm } from "./confirm.ts";
import { CACHE_PREMIUM } from "./heat.ts";
import { type Aim, objective } from "./objective.ts";

export interface Finalists<T> {
  /** The user's command or the engine's defaults; `null` if they do not load. */
  baseline: T | null;
  /** The best setting that leaves the output as it is; `null` if that is the baseline. */
  exact: T | null;
  /** A faster one with a smaller cache. */
  smallerCache: T | null;
}

export interface Verdict {
  winner: Arm;
  /** Over the baseline: the winner's, or that of the finalist which failed to beat it. */
  gain: Comparison | null;
  /** The smaller cache against the best exact setting, when it did not win. */
  unprovenCache: Comparison | null;
}

/** The baseline against itself. */
const NO_GAIN: Comparison = { ratio: 1, low: 1, high: 1, verdict: "no-change" };

/** Names the winner from confirmation runs alone. With no proven gain, it is the baseline. */
export function judge({ baseline, exact, smallerCache }: Finalists<Arm>, aim: Aim): Verdict {
  const costs = (arm: Arm): number[] => arm.runs.map((run) => objective(run, aim));
  const compare = (base: Arm | null, other: Arm | null): Comparison | null =>
    base && other && comparePairs(costs(base), costs(other));

  const exactGain = compare(baseline, exact);
  const safe = (
    exactGain?.verdict === "faster" ? exact : (baseline ?? exact ?? smallerCache)
  ) as Arm;
  const cacheLead = safe === smallerCache ? null : compare(safe, smallerCache);
  const cacheGain = compare(baseline, smallerCache);
  const proven =
    (cacheLead?.low ?? 0) >= CACHE_PREMIUM && (!baseline || cacheGain?.verdict === "faster");
  if (proven && smallerCache) return { winner: smallerCache, gain: cacheGain, unprovenCache: null };
  return { winner: safe, gain: baseline && (exactGain ?? NO_GAIN), unprovenCache: cacheLead };
}
