import jStat from "jstat";
import { mean, sampleStandardDeviation } from "simple-statistics";

interface Interval {
  low: number;
  high: number;
}

/**
 * The 95% t interval of the geometric mean of positive, independent values. Timing noise
 * multiplies, so it is the logarithms that are near normal. `null` below two values.
 */
export function geometricInterval(values: readonly number[]): Interval | null {
  if (values.length < 2) return null;
  const logs = values.map(Math.log);
  const error = sampleStandardDeviation(logs) / Math.sqrt(logs.length);
  const half = jStat.studentt.inv(0.975, logs.length - 1) * error;
  return { low: Math.exp(mean(logs) - half), high: Math.exp(mean(logs) + half) };
}

export function geometricMean(values: readonly number[]): number {
  return Math.exp(mean(values.map(Math.log)));
}
