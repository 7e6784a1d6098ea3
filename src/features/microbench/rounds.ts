/** Takes the samples. A round starts a process for each library, and samples every benchmark once. */
import { median } from "simple-statistics";
import type { Failure } from "../../engines/engine.ts";
import type { Hardware } from "../../hardware/hardware.ts";
import { runRounds, checkpointOf } from "../../measure/rounds.ts";
import { classifyOutliers } from "../../measure/stats/outliers.ts";
import { summarise } from "../../measure/stats/summary.ts";
import type { Observed, ProgressEvent } from "../../system/events.ts";
import { MIB } from "../../system/units.ts";
import type { Case } from "./benchmarks/catalogue.ts";
import { figureName } from "./benchmarks/names.ts";
import type { Sample, Setup } from "./worker/protocol.ts";
import { quantiseWeights } from "./libraries/weights.ts";
import type { Plan } from "./plan.ts";
import type { BenchmarkId, FailedBenchmark, MicrobenchRun } from "./record.ts";
import { KernelProcess, type WorkerHost } from "./worker/client.ts";
import { FileWatch } from "../../system/target/file-watch.ts";

export interface SampleEvent {
  type: "sample";
  /** The benchmark that was just timed. */
  name: string;
  /** From 1. */
  round: number;
  rounds: number;
  /** Only the benchmarks that showed a loss are being measured. */
  again: boolean;
  /** The share of all these rounds that is done. */
  done: number;
}

export type MicrobenchEvent = ProgressEvent | SampleEvent;

/** A benchmark while it is measured. */
export interface Measurement {
  id: BenchmarkId;
  task: Case;
  /** One object for all the benchmarks of a library. */
  setup: Setup;
  samples: Sample[];
  /** `undefined` until its result has been checked. */
  error?: number | null;
  failure?: Pick<FailedBenchmark, "cause" | "message">;
}

interface RoundOptions extends Observed<MicrobenchEvent> {
  memory: Hardware["memory"];
  rounds: number;
  /** The rounds that these benchmarks have had already. */
  before: number;
  /** Called with the number of rounds done, those before included. */
  after: (done: number) => Promise<"stop" | void>;
}

/** Twice the caches, within these bounds. Every sample fills this much memory first. */
export const BEYOND_CACHE_BYTES = { least: 64 * MIB, most: 256 * MIB } as const;
/** What one process may need, apart from that. */
const PROCESS_BYTES: number = 512 * MIB;

/** Has each library quantise the weights that its benchmarks need. */
export async function prepareMeasurements(
  host: WorkerHost,
  { selected }: Plan,
  options: Observed & { threads: number; processes: number; cacheBytes: number | null },
): Promise<Measurement[]> {
  const { least, most } = BEYOND_CACHE_BYTES;
  const beyondCacheBytes = Math.min(most, Math.max(least, 2 * (options.cacheBytes ?? most)));
  const measurements: Measurement[] = [];
  for (const { library, benchmarks } of selected) {
    const reading = benchmarks.filter(({ task }) => task.operation !== "quantise");
    const formats = (library.facts?.formats ?? []).flatMap(({ name, quantised }) =>
      quantised && reading.some(({ task }) => task.format === name) ? name : [],
    );
    const bare = { paths: library.paths, weights: {}, threads: options.threads, beyondCacheBytes };
    const { weights, failures } = await quantiseWeights(host, bare, formats, options);
    const setup = { ...bare, weights };
    for (const { id, task } of benchmarks) {
      const measurement: Measurement = { id, task, setup, samples: [] };
      const failure = task.operation !== "quantise" && failures.get(task.format);
      if (failure) fail(measurement, failure);
      measurements.push(measurement);
    }
  }
  return measurements;
}

/** The libraries take turns on each benchmark, so that the samples of a pair are moments apart. Gives the rounds done. */
export async function takeSamples(
  host: WorkerHost,
  measurements: readonly Measurement[],
  { memory, rounds, before, after, onEvent }: RoundOptions,
): Promise<number> {
  const setups = [...new Set(measurements.map(({ setup }) => setup))];
  const processBytes = PROCESS_BYTES + 2 * (setups[0]?.beyondCacheBytes ?? 0);
  const room = memory.availableBytes ?? memory.totalBytes / 2;
  const atOnce = Math.max(1, Math.floor(room / processBytes));
  const names = [...new Set(measurements.map(({ id }) => figureName(id)))];
  let taken = 0;
  const sampleAll = async (some: Setup[], round: number): Promise<void> => {
    const workers = some.map((setup) => {
      const own = measurements.filter((one) => one.setup === setup);
      const byName = new Map(own.map((one) => [figureName(one.id), one]));
      return { byName, process: new KernelProcess(host, setup) };
    });
    try {
      for (const name of names) {
        for (const { byName, process } of workers) {
          const measurement = byName.get(name);
          if (!measurement) continue;
          if (!measurement.failure) await sample(process, measurement);
          const done = ++taken / (rounds * measurements.length);
          onEvent?.({ type: "sample", name, round, rounds, again: before > 0, done });
        }
      }
    } finally {
      await Promise.all(workers.map(({ process }) => process.stop()));
    }
  };
  const files = new FileWatch(host.target);
  const paths = setups.flatMap((setup) => Object.values(setup.paths).flat());
  await files.check(paths);
  return runRounds({
    // The direction goes on alternating from the rounds before.
    arms: before % 2 === 0 ? setups : setups.toReversed(),
    rounds,
    checkpoint: checkpointOf(measurements, ["samples", "failure"]),
    measure: async ({ index, order }) => {
      taken = index * measurements.length;
      while (order.length > 0) await sampleAll(order.splice(0, atOnce), index + 1);
      await files.check(paths);
    },
    after: (done) => after(before + done),
  });
}

async function sample(process: KernelProcess, measurement: Measurement): Promise<void> {
  const { task } = measurement;
  if (measurement.error === undefined) {
    const checked = await process.call("check", { task });
    if ("failure" in checked) return fail(measurement, checked.failure);
    if ("wrong" in checked.value) {
      const message = `Its result is wrong: ${checked.value.wrong}.`;
      measurement.failure = { cause: "wrong-result", message };
      // It may have written where it should not.
      return process.stop();
    }
    measurement.error = checked.value.error;
  }
  const timed = await process.call("time", { task });
  if ("failure" in timed) return fail(measurement, timed.failure);
  measurement.samples.push(timed.value);
}

function fail(measurement: Measurement, { kind, message }: Failure): void {
  measurement.failure = { cause: kind, message };
}

/** Any samples after the first `runs` measured a loss again. */
export function resultsOf(
  measurements: readonly Measurement[],
  runs: number,
): Pick<MicrobenchRun, "benchmarks" | "failed"> {
  const benchmarks = measurements.flatMap(({ id, samples, error = null, failure }) => {
    const [first] = samples;
    if (!first || failure) return [];
    const times = samples.map(({ nanoseconds }) => Number(nanoseconds.toPrecision(6)));
    const summary = summarise(times, true);
    return {
      ...id,
      ...summary,
      elementsPerSecond: (1e9 * id.size) / summary.median,
      bytesPerSecond: (1e9 * first.bytes) / summary.median,
      error,
      overhead: median(samples.map((one) => one.overheadNanoseconds)) / summary.median,
      iterations: samples.reduce((sum, { iterations }) => sum + iterations, 0),
      outliers: classifyOutliers(times),
      remeasured: samples.length - runs,
      layout: first.layout,
      baseSamples: null,
      history: [],
    };
  });
  const failed = measurements.flatMap(({ id, failure }) => (failure ? { ...id, ...failure } : []));
  return { benchmarks, failed };
}
