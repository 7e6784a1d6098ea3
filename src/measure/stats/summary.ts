import { median, medianAbsoluteDeviation, sampleVariance } from "simple-statistics";
import * as v from "valibot";
import { amount, maybeNumber, type Schema } from "../../system/schema.ts";
import { geometricInterval } from "./estimate.ts";

export const summaryFields = {
  median: amount,
  /** The sample variance; `null` for one sample. */
  variance: v.nullable(amount),
  /** The 95% interval; `null` unless there are two or more samples from separate processes. */
  low: maybeNumber,
  high: maybeNumber,
  samples: v.array(amount),
} satisfies v.ObjectEntries;

const speed: Schema<number> = v.pipe(v.number(), v.gtValue(0));

/** Of a speed or a time, which is never 0. */
export const summarySchema = v.object({ ...summaryFields, median: speed, samples: v.array(speed) });
export type Summary = v.InferOutput<typeof summarySchema>;

/** Repeats inside one process share most of their noise, so they earn no interval. */
export function summarise(samples: readonly number[], independent: boolean): Summary {
  const interval = independent ? geometricInterval(samples) : null;
  return {
    median: median([...samples]),
    variance: samples.length > 1 ? sampleVariance([...samples]) : null,
    low: interval?.low ?? null,
    high: interval?.high ?? null,
    samples: [...samples],
  };
}

/** Iglewicz and Hoaglin's cut-off for the modified z-score, in units of the raw deviation. */
const OUTLIER_DEVIATIONS: number = 3.5 / 0.6745;
/** With three samples, two can agree by luck; nothing this near the median is worth a warning. */
const OUTLIER_MIN_SHARE = 0.1;

export function outliers(samples: readonly number[]): number[] {
  if (samples.length < 3) return [];
  const centre = median([...samples]);
  const deviation = medianAbsoluteDeviation([...samples]);
  const reach = Math.max(OUTLIER_DEVIATIONS * deviation, OUTLIER_MIN_SHARE * centre);
  return samples.filter((sample) => Math.abs(sample - centre) > reach);
}

/** The range of the samples as a share of their median. */
export function spread(samples: readonly number[]): number {
  return (Math.max(...samples) - Math.min(...samples)) / median([...samples]);
}
