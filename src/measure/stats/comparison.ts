import * as v from "valibot";
import { amount, maybeNumber } from "../../system/schema.ts";
import { geometricInterval, geometricMean } from "./estimate.ts";

export const comparisonSchema = v.object({
  /** Above 1 is faster. */
  ratio: amount,
  /** The 95% interval; `null` when there were too few pairs for one. */
  low: maybeNumber,
  high: maybeNumber,
  verdict: v.picklist(["faster", "slower", "no-change", "inconclusive"]),
});
export type Comparison = v.InferOutput<typeof comparisonSchema>;
export type Verdict = Comparison["verdict"];

/** A difference inside this band is not worth acting on, however sure we are of it. */
export const NOISE_BAND = 0.02;

/** A paired t interval on log time. The two lists hold the same rounds in the same order. */
export function comparePairs(
  baseSeconds: readonly number[],
  otherSeconds: readonly number[],
): Comparison {
  if (baseSeconds.length === 0 || baseSeconds.length !== otherSeconds.length) {
    throw new RangeError("A paired comparison needs two lists of the same length.");
  }
  const ratios = baseSeconds.map((seconds, index) => seconds / (otherSeconds[index] ?? NaN));
  const ratio = geometricMean(ratios);
  const interval = geometricInterval(ratios);
  if (!interval) return { ratio, low: null, high: null, verdict: "inconclusive" };
  return { ratio, ...interval, verdict: verdictOf(interval.low, interval.high) };
}

export function verdictOf(low: number, high: number): Verdict {
  if (low >= 1 / (1 + NOISE_BAND) && high <= 1 + NOISE_BAND) return "no-change";
  if (low > 1) return "faster";
  return high < 1 ? "slower" : "inconclusive";
}
