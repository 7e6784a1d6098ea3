/** Checks for the parts of a stored profile run. */
import * as v from "valibot";
import type { CounterReport } from "./counter-report.ts";
import type { HeapReport } from "./heap-report.ts";
import type { StoredProfile } from "./stored.ts";

const text = v.nullable(v.string());
const number = v.nullable(v.number());
const texts = v.array(v.string());

export const storedProfile: v.GenericSchema<StoredProfile> = v.object({
  event: text,
  lostSamples: number,
  thinnedSamples: v.number(),
  functions: texts,
  libraries: texts,
  threads: texts,
  binaries: v.array(v.object({ path: v.string(), buildId: text })),
  numbers: texts,
});

export const counterReport: v.GenericSchema<CounterReport> = v.object({
  command: text,
  elapsedSeconds: number,
  counters: v.array(
    v.object({ name: v.string(), value: number, unit: text, runningShare: number, reason: text }),
  ),
});

export const heapReport: v.GenericSchema<HeapReport> = v.object({
  command: text,
  allocations: v.number(),
  temporaryAllocations: number,
  peakBytes: number,
  leakedBytes: number,
  sites: v.array(
    v.object({
      name: v.string(),
      library: text,
      location: text,
      allocations: number,
      temporaryAllocations: number,
      peakBytes: number,
    }),
  ),
});
