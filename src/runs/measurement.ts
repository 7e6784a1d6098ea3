/** One shape for timed speeds, whether llamatach or another tool measured them. */
import type { InferOutput } from "valibot";
import type { Workload } from "../engines/engine.ts";
import { sameLengths, WORKLOADS } from "../measure/workload.ts";
import { gpuUse } from "./gpu-use.ts";
import type { importedSchema, measurementSchema } from "./import/imported.ts";
import type { Result, Run } from "./run.ts";
import type { BenchResult, BenchRun } from "../features/bench/record.ts";
import type { TuneRun } from "../features/tune/record.ts";

export const CAVEATS = [
  "random-weights",
  /** The source kept no samples, and `median` holds their mean. */
  "mean",
  /** The prompt was the user's own text. */
  "own-prompt",
  /** A user's command ran, with flags beyond `settings`. */
  "own-command",
  /** The engine cannot time a prompt at depth, so `pp` is for an empty cache. */
  "no-prompt-depth",
  /** No layer was on a GPU, but one was there to take large batches. */
  "gpu-assisted",
  /** `gpusUsed` is what was found on the machine, since the engine did not say what it used. */
  "gpu-unconfirmed",
  "busy-machine",
  "debug-build",
  "unfinished",
] as const;
export type Caveat = (typeof CAVEATS)[number];

/** One engine with one setting, on one model and machine. What its source left out is `null`. */
export type Measurement = InferOutput<typeof measurementSchema>;

/** Another tool's file, read. It is never stored. */
export type ImportedRun = InferOutput<typeof importedSchema>;

export type AnyRun = Run | ImportedRun;

/** How the models that llamatach generates, and the file of `demo:random`, are named. */
export const RANDOM_NAME: RegExp = /^random[ -]weights/i;

export const STANDARD_LENGTHS: Measurement["workload"] = WORKLOADS.standard;

/** For a tune, the winner's confirming runs first, then its pp512 and tg128 if those differ. */
export function measurementsOf(run: AnyRun): Measurement[] {
  if (run.kind === "imported") return run.measurements;
  if (run.kind === "bench") {
    const timed = run.results.filter(({ pp, tg }) => pp ?? tg);
    return timed.map((result) => measurement(run, result, run.workload));
  }
  if (run.kind !== "tune" || run.status !== "done") return [];
  const { winner, standard } = run;
  const confirmed = measurement(run, winner, winner.timed);
  if (!standard || sameLengths(standard.workload, winner.timed)) return [confirmed];
  return [confirmed, measurement(run, standard, standard.workload)];
}

/**
 * What to set beside other people's figures. A tune gives its pp512 and tg128 as llama-bench times
 * them, then its confirming runs if it was tuned for something else.
 */
export function comparableMeasurements(run: AnyRun): Measurement[] {
  if (run.kind !== "tune" || run.status !== "done" || !run.standard) return measurementsOf(run);
  const { winner, standard, workload, ownPrompt } = run;
  const confirmed = measurement(run, winner, winner.timed);
  const repeated = measurement(run, standard, standard.workload);
  const timedAlike = !ownPrompt && sameLengths(standard.workload, winner.timed);
  if (timedAlike) return [winner.measuredBy === standard.measuredBy ? confirmed : repeated];
  const askedAlike = !ownPrompt && sameLengths(standard.workload, workload);
  return askedAlike ? [repeated] : [repeated, confirmed];
}

/**
 * A tune's winner twice: its confirming runs, then its pp512 and tg128. How early the former stop
 * generating depends on the speed, so they go by the length that was asked for.
 */
export function winnerViews(run: TuneRun): Measurement[] {
  const { winner, standard, workload } = run;
  const asked = { ...winner.timed, genTokens: workload.genTokens };
  const lengths = sameLengths(asked, workload) ? asked : winner.timed;
  const repeated = standard ? [measurement(run, standard, standard.workload)] : [];
  return [measurement(run, winner, lengths), ...repeated];
}

/** The quickest of one model and workload: pp512 and tg128 if any has it, else the first whole one. */
export function fastest(measurements: readonly Measurement[]): Measurement | undefined {
  const whole = measurements.filter(({ pp, tg }) => pp && tg);
  const pool = whole.length > 0 ? whole : measurements;
  const like = pool.find(({ workload }) => sameLengths(workload, STANDARD_LENGTHS)) ?? pool[0];
  if (!like) return undefined;
  const seconds = ({ workload, pp, tg }: Measurement): number =>
    (pp ? workload.promptTokens / pp.median : 0) + (tg ? workload.genTokens / tg.median : 0);
  return pool
    .filter(({ model }) => model.path === like.model.path)
    .filter(({ workload }) => sameLengths(workload, like.workload))
    .sort((a, b) => seconds(a) - seconds(b))[0];
}

function measurement(
  run: BenchRun | TuneRun,
  result: Result | BenchResult,
  { promptTokens, genTokens, depth }: Workload,
): Measurement {
  const { hardware, model, engines } = run;
  const { engine, measuredBy, settings, pp, tg } = result;
  const facts = engines.find(({ id }) => id === engine);
  const named = facts?.devices?.map(({ name, description }) =>
    name.startsWith("RPC") ? "RPC" : description,
  );
  const use = gpuUse(named ?? hardware.gpus.map(({ name }) => name), settings, named !== undefined);
  return {
    machine: {
      cpu: hardware.cpu.name,
      threads: hardware.cpu.usableThreads,
      memoryBytes: hardware.memory.totalBytes,
      gpus: hardware.gpus.map(({ name, memoryBytes, driver }) => ({ name, memoryBytes, driver })),
    },
    gpusUsed: use.gpusUsed,
    model: {
      name: model.name,
      path: model.path,
      quant: model.quant,
      sizeBytes: model.sizeBytes,
      sha256: model.sha256 ?? null,
    },
    engine: {
      kind: facts?.kind ?? "unknown",
      version: facts?.version ?? null,
      commit: facts?.commit ?? null,
    },
    measuredBy,
    settings,
    otherSettings: {},
    workload: { promptTokens, genTokens, depth },
    pp,
    tg,
    caveats: [...caveatsOf(run, result), ...use.caveats],
  };
}

function caveatsOf(run: BenchRun | TuneRun, result: Result | BenchResult): Caveat[] {
  const tune = run.kind === "tune" ? run : null;
  const warned = (id: string, about: string = ""): boolean =>
    run.warnings.some((warning) => warning.id === id && warning.message.includes(about));
  const applies: Partial<Record<Caveat, boolean>> = {
    "random-weights": run.model.source === "random" || RANDOM_NAME.test(run.model.name),
    "own-prompt": tune?.ownPrompt === true && result === tune.winner,
    // The winner ran as the command does, and so did whatever else its instrument timed.
    "own-command": Boolean(tune?.command) && result.measuredBy === tune?.winner.measuredBy,
    "no-prompt-depth": !tune && warned("no-prompt-depth", result.engine),
    "busy-machine": warned("busy-machine"),
    "debug-build": run.engines.some(({ id, debugBuild }) => id === result.engine && debugBuild),
    unfinished: run.status !== "done" || ("failure" in result && result.failure !== null),
  };
  return CAVEATS.filter((caveat) => applies[caveat]);
}
