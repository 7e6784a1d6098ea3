/** What `perf stat` counted. */

export interface Counter {
  /** As perf lists it, without core type or modifier: `cycles`, `L1-dcache-load-misses`. */
  name: string;
  /** Over all CPUs, intervals and core types. */
  value: number | null;
  /** Such as `msec`. `null` for a plain count. */
  unit: string | null;
  /** The share of the run in which it counted. Below 1, the value is perf's estimate. */
  runningShare: number | null;
  /** Why there is no value. */
  reason: string | null;
}

export interface CounterReport {
  command: string | null;
  elapsedSeconds: number | null;
  counters: Counter[];
}

export function counterValue(report: CounterReport, name: string): number | null {
  return report.counters.find((counter) => counter.name === name)?.value ?? null;
}

/** One counter over another, such as `instructions` over `cycles`. `null` unless both are known. */
export function counterRatio(report: CounterReport, part: string, whole: string): number | null {
  const [above, below] = [counterValue(report, part), counterValue(report, whole)];
  return above === null || !below ? null : above / below;
}
