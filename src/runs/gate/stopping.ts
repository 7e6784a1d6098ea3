/** Whether a gate, or a baseline that is being saved, needs more samples. */

import { median } from "simple-statistics";
import { isBeyond, judgeRows } from "../../measure/stats/gate.ts";
import { BASELINE_ERROR, earlyOutcome, relativeError } from "../../measure/stats/sequential.ts";
import type { Pairing } from "./judge.ts";
import type { Subject } from "./subjects.ts";

export interface Look {
  /** What is gated. */
  pairings: readonly Pairing[];
  /** What is to be saved as a baseline. */
  saved: readonly Subject[];
  threshold: number;
}

export function needsMore({ pairings, saved, threshold }: Look): boolean {
  const outcome = earlyOutcome(
    pairings.flatMap(({ pairs }) => pairs),
    threshold,
  );
  if (outcome !== "passed") return outcome === "undecided";
  return saved.some(({ figures, isKernels }) => {
    const errors = figures.map((figure) => relativeError(figure, threshold));
    const error = isKernels && errors.length > 0 ? median(errors) : Math.max(...errors);
    return error > BASELINE_ERROR.wanted;
  });
}

/** Among many kernels, only those that look slower are worth more samples, until that is settled. */
export function suspectRows(pairings: readonly Pairing[], threshold: number): string[] {
  const pairs = pairings.flatMap((pairing) => pairing.pairs);
  return judgeRows(pairs, threshold, true)
    .filter(({ ratio, outcome }, index) => {
      const confirmed = outcome === "regressed" && Boolean(pairs[index]?.other.remeasured);
      return isBeyond(ratio, threshold) && !confirmed;
    })
    .map(({ name }) => name);
}
