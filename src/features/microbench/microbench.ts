import type { Observed } from "../../system/events.ts";
import { MAX_THREADS } from "../../engines/setting-table.ts";
import { addBusyWarning } from "../../hardware/load.ts";
import { cpuCacheBytes } from "../../hardware/cpu-cache.ts";
import { figureName, isRowOf } from "./benchmarks/names.ts";
import { pairWithin } from "../../runs/gate/judge.ts";
import type { MicrobenchList, MicrobenchRun } from "./record.ts";
import { FORMAT, type Judged } from "../../runs/run.ts";
import { DEFAULT_THRESHOLD, judgeRows, MAX_RUNS } from "../../measure/stats/gate.ts";
import { checkWhole } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { type BaselineOptions, RegressionGate } from "../../runs/gate/regression-gate.ts";
import { planOf, readSelection, type Selection, type SelectionOptions } from "./plan.ts";
import { sampleWarnings, surveyedHeader, withHistory } from "./run-facts.ts";
import {
  type Measurement,
  type MicrobenchEvent,
  prepareMeasurements,
  resultsOf,
  takeSamples,
} from "./rounds.ts";
import { kernelSubjects, microbenchKind } from "./kind.ts";
import { TIMED_KINDS } from "../bench/kind.ts";
import { LEAST_RUNS } from "../../measure/stats/sequential.ts";

export interface MicrobenchOptions
  extends SelectionOptions,
    BaselineOptions,
    Observed<MicrobenchEvent> {
  /** Samples of each benchmark, each from a process of its own. Default: 6, or 10 or more to compare. */
  runs?: number | undefined;
  /** For matvec, matmul and the other operations of a graph. Default: 1. */
  threads?: number | undefined;
  /** Afterwards, records the same loops for a flamegraph and an instruction mix. */
  profile?: boolean | undefined;
}

const RUNS = 6;

/**
 * Times the kernels of ggml builds whose names match `filter`, a pattern. A kernel that crashes or
 * is wrong is in `failed`, and a gate that fails is in `gate`: neither rejects.
 */
export async function microbench(
  filter: string | null = null,
  options: MicrobenchOptions = {},
): Promise<MicrobenchRun & Judged> {
  checkWhole("--runs", options.runs, 2, MAX_RUNS);
  checkWhole("--threads", options.threads, 1, MAX_THREADS);
  const gate = await RegressionGate.open(options, [microbenchKind, ...TIMED_KINDS], "microbench");
  return onTarget(options, async (target, watched) => {
    const selection = await readSelection(target, filter, watched);
    return whileMeasuring(target, watched, (locked) =>
      measure({ ...selection, host: { ...selection.host, target: locked } }, gate, watched),
    );
  });
}

/** The benchmarks that match, and those that the libraries lack. It times nothing. */
export function listMicrobenchmarks(
  filter: string | null = null,
  options: SelectionOptions & Observed = {},
): Promise<MicrobenchList> {
  return onTarget(options, async (target, watched) => {
    const selection = await readSelection(target, filter, watched);
    const { selected, ...plan } = await planOf({ ...selection, pattern: selection.pattern ?? /^/ });
    const benchmarks = selected
      .flatMap((one) => one.benchmarks)
      .map(({ id, extra }) => ({ ...id, extra }));
    return { format: FORMAT, kind: "microbench-list", benchmarks, ...plan };
  });
}

async function measure(
  selection: Selection,
  gate: RegressionGate,
  options: MicrobenchOptions,
): Promise<MicrobenchRun & Judged> {
  const { host, builds, pattern } = selection;
  const { target, signal } = host;
  // Only builds are judged against each other. A build's plainer variants are meant to be slower.
  const comparesBuilds = builds.length > 1;
  const { threads = 1 } = options;
  let runs = gate.mostRuns(comparesBuilds ? LEAST_RUNS : RUNS);
  const plan = await planOf(selection);
  const names = plan.selected.flatMap((one) => one.benchmarks).map(({ id }) => figureName(id));
  gate.checkPlan(builds.length, names, "Add --baseline NAME, or a second --engine.");
  const baseline = gate.limitBaseline(
    (name) => names.includes(name) || (pattern?.test(name) ?? true),
  );

  const profiler = options.profile ? await import("./profile.ts") : null;
  await profiler?.checkProfile(target, plan.libraries.length, options);

  const header = await surveyedHeader(selection, plan, options);
  const { hardware, warnings } = header;
  const { cpu, memory } = hardware;
  gate.begin(hardware);
  const cacheBytes = await cpuCacheBytes(target, signal);
  const preparation = { ...options, threads, processes: cpu.usableThreads, cacheBytes };
  const measurements = await prepareMeasurements(host, plan, preparation);
  const record = (): MicrobenchRun => {
    const results = resultsOf(measurements, runs);
    return { ...header, runs, threads, ...results, race: [], earlier: [], profile: null };
  };
  const take = (some: Measurement[], before: number, rounds: number): Promise<number> => {
    const after = async (done: number): Promise<"stop" | undefined> => {
      await gate.afterRound(target, cpu, { done, rounds: before + rounds }, options);
      return before === 0 && gate.isEnough(done, () => kernelSubjects(record()))
        ? "stop"
        : undefined;
    };
    return takeSamples(host, some, { ...options, memory, rounds, before, after });
  };
  // Only a baseline that is being saved can need more than the least of every kernel.
  const first =
    options.saveBaseline === undefined && options.runs === undefined
      ? Math.min(runs, LEAST_RUNS)
      : runs;
  runs = await take(measurements, 0, first);
  let [suspects, done, more] = [measurements, runs, options.runs ?? LEAST_RUNS];
  while (more > 0) {
    const losses = gate.suspects(kernelSubjects(record()), comparesBuilds);
    suspects = suspects.filter(({ id }) => losses.some((row) => isRowOf(row, id)));
    if (suspects.length === 0) break;
    done += await take(suspects, done, more);
    more = gate.furtherRuns(done);
  }
  await addBusyWarning(warnings, target, hardware);

  const run = await withHistory(record(), baseline);
  warnings.push(...sampleWarnings(run.benchmarks, cacheBytes));
  const subjects = kernelSubjects(run);
  const race = comparesBuilds ? [] : judgeRows(pairWithin(subjects).pairs, DEFAULT_THRESHOLD);
  const profiled = await profiler?.profileKernels(host, measurements, run, options);
  warnings.push(...(profiled?.warnings ?? []));
  signal?.throwIfAborted();
  const finished = { ...run, race, profile: profiled?.profile ?? null };
  return gate.conclude(finished, subjects, isComplete(run), comparesBuilds);
}

/** No library and no benchmark failed. */
export function isComplete({ failed, libraries }: MicrobenchRun): boolean {
  return failed.length === 0 && libraries.every(({ failure }) => failure === null);
}
