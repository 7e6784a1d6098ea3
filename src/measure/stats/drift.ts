import * as v from "valibot";
import { margin, unpairedEstimate } from "./estimate.ts";
import type { Figure } from "./figure.ts";
import { MIN_RUNS, TAIL } from "./gate.ts";

export const driftSchema = v.object({
  name: v.string(),
  ratio: v.number(),
  low: v.number(),
  high: v.number(),
  moved: v.boolean(),
});

/** One figure of the machine's reference measurement, now against then. Above 1 is faster now. */
export type Drift = v.InferOutput<typeof driftSchema>;

/** The machine has moved once the whole interval lies outside this band. */
const DRIFT_BAND = 0.05;

/** Noise widens the interval, so only a real shift counts as a move, and noise alone does not. */
export function driftBetween(then: readonly Figure[], now: readonly Figure[]): Drift[] {
  return now.flatMap(({ name, samples }) => {
    const before = then.find((figure) => figure.name === name)?.samples ?? [];
    if (Math.min(before.length, samples.length) < MIN_RUNS) return [];
    const estimate = unpairedEstimate(before, samples);
    const { logRatio } = estimate;
    const reach = margin(estimate, TAIL);
    return {
      name,
      ratio: Math.exp(logRatio),
      low: Math.exp(logRatio - reach),
      high: Math.exp(logRatio + reach),
      moved: Math.abs(logRatio) - reach > Math.log1p(DRIFT_BAND),
    };
  });
}
