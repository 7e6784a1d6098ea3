/** What heaptrack saw. It does not see mapped files, which is where a model's weights usually are. */
import * as v from "valibot";
import { maybeNumber, maybeText } from "../../../system/schema.ts";

/** A function that allocates. A figure is `null` where the source leaves it out. */
const heapSiteSchema = v.object({
  name: v.string(),
  library: maybeText,
  /** As `file:line`. */
  location: maybeText,
  allocations: maybeNumber,
  temporaryAllocations: maybeNumber,
  /** What it held when the whole heap was at its peak. */
  peakBytes: maybeNumber,
});
export type HeapSite = v.InferOutput<typeof heapSiteSchema>;

export const heapReportSchema = v.object({
  command: maybeText,
  allocations: v.number(),
  /** Freed before anything else was allocated. */
  temporaryAllocations: maybeNumber,
  peakBytes: maybeNumber,
  /** Still held at the end. */
  leakedBytes: maybeNumber,
  /** The leaders by each of their three figures, with the most allocations first. */
  sites: v.array(heapSiteSchema),
});
export type HeapReport = v.InferOutput<typeof heapReportSchema>;

const LEADERS = 10;

/** The leaders by each figure, with the most allocations first. */
export function leadingSites(sites: readonly HeapSite[]): HeapSite[] {
  const leaders = (["allocations", "peakBytes", "temporaryAllocations"] as const).flatMap((key) =>
    sites
      .filter((site) => site[key])
      .sort((a, b) => (b[key] ?? 0) - (a[key] ?? 0))
      .slice(0, LEADERS),
  );
  return [...new Set(leaders)].sort((a, b) => (b.allocations ?? 0) - (a.allocations ?? 0));
}
