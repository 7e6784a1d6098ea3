import type { Observed } from "../../system/events.ts";
import { MAX_THREADS } from "../../engines/settings.ts";
import { busyWarnings } from "../../hardware/load.ts";
import { benchmarksOf, failuresOf, idOf } from "./kernels/benchmark.ts";
import { figureName } from "./kernels/names.ts";
import { contestWithin } from "../../runs/gate/judge.ts";
import type { MicrobenchList, MicrobenchRun } from "./record.ts";
import { FORMAT, type Judged } from "../../runs/run.ts";
import { subjectsOf } from "../../runs/gate/subjects.ts";
import { DEFAULT_THRESHOLD, judgeRows, MAX_RUNS } from "../../measure/stats/gate.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWhole } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { type BaselineOptions, GATE_RUNS, Referee } from "../../runs/gate/regression-gate.ts";
import { planOf, readSelection, type Selection, type SelectionOptions } from "./plan.ts";
import { sampleWarnings, surveyedHeader, withPast } from "./finished-run.ts";
import { type MicrobenchEvent, Rounds } from "./rounds.ts";

export interface MicrobenchOptions
  extends SelectionOptions,
    BaselineOptions,
    Observed<MicrobenchEvent> {
  /** Samples of each benchmark, each from a process of its own. Default: 6, or 10 to compare. */
  runs?: number | undefined;
  /** For matvec, matmul, softmax, rms_norm and silu. Default: 1. */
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
  const referee = await Referee.open(options, "microbench");
  return onTarget(options, async (target, watched) => {
    const selection = await readSelection(target, filter, watched);
    return whileMeasuring(target, watched, (locked) =>
      measure(locked, selection, referee, watched),
    );
  });
}

/** The benchmarks that match, and those that the libraries lack. It times nothing. */
export function listMicrobenchmarks(
  filter: string | null = null,
  options: SelectionOptions & Observed = {},
): Promise<MicrobenchList> {
  return onTarget(options, (target, watched) => list(target, filter, watched));
}

async function list(
  target: Target,
  filter: string | null,
  options: SelectionOptions & Observed,
): Promise<MicrobenchList> {
  const selection = await readSelection(target, filter, options);
  const reach = { target, timeoutMs: selection.timeoutMs, signal: options.signal };
  const { lanes, ...plan } = await planOf(reach, {
    ...selection,
    pattern: selection.pattern ?? /^/,
  });
  const benchmarks = lanes.flatMap(({ library, entries }) =>
    entries.flatMap(({ cases, extra }) =>
      cases.map((task) => ({ ...idOf({ task, library }), extra })),
    ),
  );
  return { format: FORMAT, kind: "microbench-list", benchmarks, ...plan };
}

async function measure(
  target: Target,
  selection: Selection,
  referee: Referee,
  options: MicrobenchOptions,
): Promise<MicrobenchRun & Judged> {
  const { builds, pattern } = selection;
  const {
    runs = referee.wanted || builds.length > 1 ? GATE_RUNS : RUNS,
    threads = 1,
    signal,
  } = options;
  const reach = { target, timeoutMs: selection.timeoutMs, signal };
  const plan = await planOf(reach, selection);
  const names = plan.lanes.flatMap(({ entries }) =>
    entries.flatMap(({ cases }) => cases.map(figureName)),
  );
  referee.checkPlan(builds.length, names, "Add --baseline NAME, or a second --engine.");
  const baseline = referee.limitBaseline(
    (name) => names.includes(name) || (pattern?.test(name) ?? true),
  );

  const profiler = options.profile ? await import("./profile.ts") : null;
  await profiler?.checkProfile(target, plan.libraries.length, options);

  const header = await surveyedHeader(reach, selection, plan, options);
  const { hardware, warnings } = header;
  const rounds = await Rounds.prepare(reach, plan, hardware, { ...options, threads });
  const record = (): MicrobenchRun => ({
    ...header,
    runs,
    threads,
    benchmarks: benchmarksOf(rounds.tallies).map((one) => ({
      ...one,
      baseSamples: null,
      history: [],
    })),
    failed: failuresOf(rounds.tallies),
    race: [],
    earlier: [],
    profile: null,
  });
  // Builds are rivals. Of one build's variants, the plainer are meant to be slower.
  const rivals = builds.length > 1;
  await rounds.measure(runs, referee, hardware, () =>
    referee.suspects(subjectsOf(record()), rivals),
  );
  if (!warnings.some(({ id }) => id === "busy-machine"))
    warnings.push(...(await busyWarnings(target, hardware)));

  const run = await withPast(record(), baseline);
  warnings.push(...sampleWarnings(run.benchmarks, rounds.cacheBytes));
  const subjects = subjectsOf(run);
  const race = rivals ? [] : judgeRows(contestWithin(subjects).pairs, DEFAULT_THRESHOLD);
  const profiled = await profiler?.profileKernels(rounds, run, options);
  warnings.push(...(profiled?.warnings ?? []));
  signal?.throwIfAborted();
  return referee.conclude(
    { ...run, race, profile: profiled?.profile ?? null },
    subjects,
    isWhole(run),
    rivals,
  );
}

/** No library and no benchmark failed. */
export function isWhole({ failed, libraries }: MicrobenchRun): boolean {
  return failed.length === 0 && libraries.every(({ failure }) => failure === null);
}
