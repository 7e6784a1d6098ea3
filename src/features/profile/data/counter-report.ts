/** What `perf stat` counted. */
import * as v from "valibot";
import { maybeNumber, maybeText } from "../../../system/schema.ts";

const counterSchema = v.object({
  /** As perf lists it, without core type or modifier: `cycles`, `L1-dcache-load-misses`. */
  name: v.string(),
  /** Over all CPUs, intervals and core types. */
  value: maybeNumber,
  /** Such as `msec`. `null` for a plain count. */
  unit: maybeText,
  /** The share of the run in which it counted. Below 1, the value is perf's estimate. */
  runningShare: maybeNumber,
  /** Why there is no value. */
  reason: maybeText,
});
export type Counter = v.InferOutput<typeof counterSchema>;

export const counterReportSchema = v.object({
  command: maybeText,
  elapsedSeconds: maybeNumber,
  counters: v.array(counterSchema),
});
export type CounterReport = v.InferOutput<typeof counterReportSchema>;

export function counterValue(report: CounterReport, name: string): number | null {
  return report.counters.find((counter) => counter.name === name)?.value ?? null;
}

/** One counter over another, such as `instructions` over `cycles`. `null` unless both are known. */
export function counterRatio(report: CounterReport, part: string, whole: string): number | null {
  const [above, below] = [counterValue(report, part), counterValue(report, whole)];
  return above === null || !below ? null : above / below;
}
