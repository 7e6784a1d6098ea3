import { quantile } from "simple-statistics";

/** Counts of samples beyond Tukey's fences, as criterion classifies them. */
export interface Outliers {
  lowSevere: number;
  lowMild: number;
  highMild: number;
  highSevere: number;
}

/** In distances between the quartiles. */
const FENCES = { mild: 1.5, severe: 3 } as const;
/** Fewer have no quartiles to speak of. */
const MIN_SAMPLES = 5;

export function classifyOutliers(samples: readonly number[]): Outliers {
  const counts = { lowSevere: 0, lowMild: 0, highMild: 0, highSevere: 0 };
  if (samples.length < MIN_SAMPLES) return counts;
  const [lower, upper] = [quantile([...samples], 0.25), quantile([...samples], 0.75)];
  for (const sample of samples) {
    const distance = Math.max(lower - sample, sample - upper);
    if (distance <= FENCES.mild * (upper - lower)) continue;
    const degree = distance > FENCES.severe * (upper - lower) ? "Severe" : "Mild";
    counts[`${sample < lower ? "low" : "high"}${degree}`]++;
  }
  return counts;
}
