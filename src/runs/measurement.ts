/** One shape for timed speeds, whether llamatach or another tool measured them. */
import type { InferOutput } from "valibot";
import type { Workload } from "../engines/engine.ts";
import { sameLengths, LENGTHS } from "../measure/workload.ts";
import { backendLabel, gpuUse } from "./gpu-use.ts";
import type { importedSchema, measurementSchema } from "./import/imported.ts";
import type { ModelRun, Result } from "./run.ts";
import { withoutPath } from "./text-name.ts";
import { wasBusy } from "../hardware/load.ts";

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

/** How the models that llamatach generates, and the file of `demo:random`, are named. */
export const RANDOM_NAME: RegExp = /^random[ -]weights/i;

export const STANDARD_LENGTHS: Measurement["workload"] = LENGTHS.standard;

/** The quickest of one model, sequence and workload: pp512 and tg128 if any has it, else the first whole one. */
export function fastest(all: readonly Measurement[]): Measurement | undefined {
  const measurements = all.filter(({ workload }) => !workload.sequences);
  const whole = measurements.filter(({ pp, tg }) => pp && tg);
  const pool = whole.length > 0 ? whole : measurements;
  const like = pool.find(({ workload }) => sameLengths(workload, STANDARD_LENGTHS)) ?? pool[0];
  if (!like) return undefined;
  const seconds = ({ workload, pp, tg }: Measurement): number =>
    (pp ? workload.promptTokens / pp.median : 0) + (tg ? workload.genTokens / tg.median : 0);
  return pool
    .filter(({ model }) => model.path === like.model.path && model.name === like.model.name)
    .filter(({ workload }) => sameLengths(workload, like.workload))
    .sort((a, b) => seconds(a) - seconds(b))[0];
}

type OwnCaveats = Partial<Record<Caveat, boolean>>;

/** `own` has the caveats that only the run's kind can tell. */
export function measurementOf(
  run: ModelRun,
  result: Omit<Result, "pp" | "tg"> & Pick<Measurement, "pp" | "tg">,
  { promptTokens, genTokens, depth, text, task }: Workload,
  own: OwnCaveats,
): Measurement {
  const { hardware, model, engines } = run;
  const { engine, measuredBy, settings, pp, tg } = result;
  const facts = engines.find(({ id }) => id === engine);
  const named = facts?.devices?.map(({ name, description }) =>
    name.startsWith("RPC") ? "RPC" : description,
  );
  const use = gpuUse(named ?? hardware.gpus.map(({ name }) => name), settings, named !== undefined);
  const backend = backendLabel(facts?.devices?.map(({ name }) => name) ?? []);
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
      ...(backend && { backend }),
    },
    measuredBy,
    settings,
    otherSettings: {},
    workload: {
      promptTokens,
      genTokens,
      depth,
      ...(task && { task }),
      ...(text && { text: withoutPath(text) }),
    },
    pp,
    tg,
    caveats: [...caveatsOf(run, engine, own), ...use.caveats],
  };
}

function caveatsOf(run: ModelRun, engine: string, own: OwnCaveats): Caveat[] {
  const applies: OwnCaveats = {
    ...own,
    "random-weights": run.model.source === "random" || RANDOM_NAME.test(run.model.name),
    "busy-machine": wasBusy(run.warnings),
    "debug-build": run.engines.some(({ id, debugBuild }) => id === engine && debugBuild),
    unfinished: run.status !== "done" || own.unfinished,
  };
  return CAVEATS.filter((caveat) => applies[caveat]);
}
