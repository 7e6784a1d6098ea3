import type { Objective } from "../../../../measure/objective.ts";
import { type Comparison, comparePairs } from "../../../../measure/stats/comparison.ts";
import type { Arm } from "../context.ts";
import { CACHE_PREMIUM } from "../race/group.ts";
import type { Rated } from "../race/race.ts";

/**
 * A list of them goes from the safest to the riskiest. `ratio` is by the probes: an exact
 * finalist's over the baseline, and a lossy one's over the best exact candidate.
 */
export interface Finalist extends Rated {
  /** The baseline is missing if it does not load. A lossy finalist may change the model's output. */
  role: "baseline" | "exact" | "lossy";
}

export interface FinalistArm extends Arm {
  role: Finalist["role"];
}

export interface Verdict {
  winner: Arm;
  /** Over the baseline: the winner's, or that of the exact finalist which failed to beat it. */
  gain: Comparison | null;
  /** Each finalist that did not take the lead, against the one that held it. */
  challenges: Map<Arm["candidate"], Comparison>;
}

/** The baseline against itself. */
const NO_GAIN: Comparison = { ratio: 1, low: 1, high: 1, verdict: "no-change" };

/** Names the winner from confirming runs alone. The lead passes down the list only on a proven gain. */
export function judge(arms: readonly FinalistArm[], objective: Objective): Verdict {
  const costs = (arm: Arm): number[] => arm.runs.map((run) => objective.cost(run));
  const [first, ...challengers] = arms as [FinalistArm, ...FinalistArm[]];
  const baseline = first.role === "baseline" ? first : null;
  const verdict: Verdict = { winner: first, gain: baseline && NO_GAIN, challenges: new Map() };
  for (const arm of challengers) {
    const lead = comparePairs(costs(verdict.winner), costs(arm));
    const gain = baseline && comparePairs(costs(baseline), costs(arm));
    const leads =
      arm.role === "lossy" ? (lead.low ?? 0) >= CACHE_PREMIUM : lead.verdict === "faster";
    if (leads && (gain === null || gain.verdict === "faster"))
      Object.assign(verdict, { winner: arm, gain });
    else {
      verdict.challenges.set(arm.candidate, lead);
      if (arm.role === "exact" && verdict.winner === baseline) verdict.gain = gain;
    }
  }
  return verdict;
}
