/** What heaptrack saw. It does not see mapped files, which is where a model's weights usually are. */

/** A function that allocates. A figure is `null` where the source leaves it out. */
export interface HeapSite {
  name: string;
  library: string | null;
  /** As `file:line`. */
  location: string | null;
  allocations: number | null;
  temporaryAllocations: number | null;
  /** What it held when the whole heap was at its peak. */
  peakBytes: number | null;
}

export interface HeapReport {
  command: string | null;
  allocations: number;
  /** Freed before anything else was allocated. */
  temporaryAllocations: number | null;
  peakBytes: number | null;
  /** Still held at the end. */
  leakedBytes: number | null;
  /** The leaders by each of their three figures, with the most allocations first. */
  sites: HeapSite[];
}
