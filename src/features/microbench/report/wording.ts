import type { StoredBenchmark, MicrobenchRun, LibraryId } from "../record.ts";
import type { Outliers } from "../../../measure/stats/outliers.ts";
import { figureValue } from "../../../report/figures.ts";
import { engineLabel } from "../../../report/wording.ts";

const OUTLIER_WORDS: Readonly<Record<keyof Outliers, string>> = {
  lowSevere: "low severe",
  lowMild: "low mild",
  highMild: "high mild",
  highSevere: "high severe",
};

export function time(nanoseconds: number): string {
  return figureValue(nanoseconds, "nanoseconds");
}

/** Three figures of a rate, in thousands of millions. */
export function giga(perSecond: number): string {
  const value = perSecond / 1e9;
  return value >= 1000 ? value.toFixed(0) : value < 0.1 ? value.toFixed(4) : value.toPrecision(3);
}

export function errorLabel(error: number | null): string {
  if (error === null) return "-";
  return `${(100 * error).toFixed(error < 0.01 ? 2 : 1)}%`;
}

/** The longer arm of the 95% interval, rounded up. */
export function marginLabel({ median, low, high }: StoredBenchmark): string {
  if (low === null || high === null) return "-";
  return `±${Math.ceil(100 * Math.max(high / median - 1, 1 - low / median))}%`;
}

/** Empty if there are none. */
export function outlierLabel(all: readonly Outliers[]): string {
  return (Object.keys(OUTLIER_WORDS) as (keyof Outliers)[])
    .map((kind) => [all.reduce((sum, counts) => sum + counts[kind], 0), OUTLIER_WORDS[kind]])
    .flatMap(([count, words]) => (count ? `${count} ${words}` : []))
    .join(", ");
}

export function libraryLabel({ engine, variant }: LibraryId, { engines }: MicrobenchRun): string {
  return engineLabel(engine, engines) + (variant === "default" ? "" : `, ${variant}`);
}

export function ofLibrary<T extends LibraryId>(
  items: readonly T[],
  { engine, variant }: LibraryId,
): T[] {
  return items.filter((item) => item.engine === engine && item.variant === variant);
}
