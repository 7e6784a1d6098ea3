/** One kernel of one library at one size, as a run stores it. */
import { median } from "simple-statistics";
import type { Failure } from "../../../engines/engine.ts";
import { classifyOutliers, type Outliers } from "../../../measure/stats/outliers.ts";
import { type Summary, summarise } from "../../../measure/stats/summary.ts";
import type { Case } from "./catalogue.ts";
import type { Library } from "./libraries.ts";
import { elementsOf, type Place, type Sample } from "./protocol.ts";

export interface BenchmarkId {
  /** `group/format`. */
  name: string;
  /** The elements of one call. Those of a product are its multiplications. */
  size: number;
  shape: number[];
  place: Place;
  /** The `id` of one of the run's engines. */
  engine: string;
  variant: string;
}

/** Its `Summary` is of the nanoseconds of one call, with a sample from each process. */
export interface Benchmark extends BenchmarkId, Summary {
  elementsPerSecond: number;
  /** Read and written. */
  bytesPerSecond: number;
  /** The root mean square of the round trip's error, as a share of the weights'. */
  error: number | null;
  /** The share of `median` that a call with no elements takes. It is not subtracted. */
  overhead: number;
  /** Timed calls, in all the processes. */
  iterations: number;
  outliers: Outliers;
  /** How many of the last samples were taken because the ones before showed a loss. */
  remeasured: number;
  layout: Sample["layout"];
}

export interface FailedBenchmark extends BenchmarkId {
  /** Why it has no time: `wrong-result`, or a kind of an engine's failure. */
  cause: Failure["kind"] | "wrong-result";
  message: string;
}

/** A benchmark while it is measured. */
export interface Tally {
  task: Case;
  library: Library;
  samples: Sample[];
  remeasured: number;
  /** `undefined` until its result has been checked. */
  error?: number | null;
  failure?: Pick<FailedBenchmark, "cause" | "message">;
}

export function benchmarksOf(tallies: readonly Tally[]): Benchmark[] {
  return tallies.flatMap((tally) => {
    const { samples, error = null, remeasured } = tally;
    const [first] = samples;
    if (!first || tally.failure) return [];
    const times = samples.map(({ nanoseconds }) => Number(nanoseconds.toPrecision(6)));
    const [id, summary] = [idOf(tally), summarise(times, true)];
    return {
      ...id,
      ...summary,
      elementsPerSecond: (1e9 * id.size) / summary.median,
      bytesPerSecond: (1e9 * first.bytes) / summary.median,
      error,
      overhead: median(samples.map((one) => one.overheadNanoseconds)) / summary.median,
      iterations: samples.reduce((sum, { iterations }) => sum + iterations, 0),
      outliers: classifyOutliers(times),
      remeasured,
      layout: first.layout,
    };
  });
}

export function failuresOf(tallies: readonly Tally[]): FailedBenchmark[] {
  return tallies.flatMap((tally) => (tally.failure ? { ...idOf(tally), ...tally.failure } : []));
}

export function idOf({
  task: { name, shape, place },
  library: { engine, variant },
}: Pick<Tally, "task" | "library">): BenchmarkId {
  return { name, size: elementsOf(shape), shape, place, engine, variant };
}
