import type { Observed, Warning } from "../../../system/events.ts";
import type { CounterReport } from "../data/counter-report.ts";
import type { HeapReport } from "../data/heap-report.ts";
import type { Profile } from "../data/profile.ts";

export type ImportFormat =
  "perf-data" | "perf-script" | "folded" | "dtrace" | "sample" | "perf-stat" | "time" | "heaptrack";

/** What a file held. At least one of the four parts is there. */
export interface Imported {
  format: ImportFormat;
  profile: Profile | null;
  counters: CounterReport | null;
  peakResidentBytes: number | null;
  heap: HeapReport | null;
  warnings: Warning[];
}

export const NOTHING = { profile: null, counters: null, peakResidentBytes: null, heap: null };

export interface ImportOptions extends Observed {
  /** The one to read, where several were sampled. */
  event?: string | undefined;
  /** The words that start perf. */
  perf?: readonly string[] | undefined;
  /** A copy of /proc/kallsyms, for a user who may not read the addresses there. */
  kallsyms?: string | undefined;
}

export interface Stacks {
  /** `null` where there are no samples. */
  profile: Profile | null;
  warnings: Warning[];
}
