import type { HeapSite } from "../stacks/heap-report.ts";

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
