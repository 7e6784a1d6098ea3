import { LlamatachError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import { detectHardware } from "../../hardware/detect.ts";
import { busyWarnings } from "../../hardware/load.ts";
import { Checker } from "./variants/check.ts";
import { type Contest, compareVariants, type Kept } from "./variants/compare.ts";
import { openLab } from "./variants/folder.ts";
import { USER } from "./variants/recipe.ts";
import { onEachSave } from "./variants/watch.ts";
import { defaultModel, linkWeights, TINY_MODEL } from "./weights/weights.ts";
import type { LabRun } from "./record.ts";
import { keepRun, newRun } from "../../runs/save.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWhole, MAX_TOKENS } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { DEFAULT_TOKENS, type LabOptions } from "./options.ts";
import { isEmulated, type Session, withSession } from "./session.ts";

export interface LabCompareOptions extends LabOptions {
  /** In each sample. Default: 150, or 32 when watching. */
  tokens?: number | undefined;
  /** Samples of each variant, each in a fresh process. Default: 5, or 3 when watching. */
  runs?: number | undefined;
}

export interface LabWatchOptions extends LabCompareOptions {
  onResult: (run: LabRun) => void | Promise<void>;
  /** Takes a failure that the next save may mend. */
  onError: (error: LlamatachError) => void;
}

const DEFAULT_RUNS = 5;
const WATCHING = { tokens: 32, runs: 3 } as const;
const MENDABLE: readonly string[] = ["lab-no-reference", "lab-bad-recipe", "lab-not-found"];

/** Checks the variants named, or all, and races those that are right against the scalar one. */
export function labCompare(
  names: readonly string[] = [],
  options: LabCompareOptions = {},
): Promise<LabRun> {
  return onTarget(options, (target, watched) =>
    compareOnce(target, names, watched, { kept: { insights: new Map() }, awaited: null }),
  );
}

/** Compares the user's kernel and those named, now and after each save, until `signal` aborts. */
export function labWatch(names: readonly string[], options: LabWatchOptions): Promise<never> {
  return onTarget(options, (target, watched) => watchOn(target, names, watched));
}

async function watchOn(
  target: Target,
  names: readonly string[],
  options: LabWatchOptions,
): Promise<never> {
  const { tokens = WATCHING.tokens, runs = WATCHING.runs, onResult, onError } = options;
  const { folder } = await openLab(localTarget, options.dir);
  const kept: Kept = { insights: new Map() };
  return onEachSave(localTarget, folder, options.signal, async (signal) => {
    try {
      const own = { ...options, dir: folder, tokens, runs, signal };
      await onResult(await compareOnce(target, [...names, USER], own, { kept, awaited: USER }));
    } catch (error) {
      if (!(error instanceof LlamatachError && MENDABLE.includes(error.code))) throw error;
      onError(error);
    }
  });
}

async function compareOnce(
  target: Target,
  names: readonly string[],
  options: LabCompareOptions,
  carried: Pick<Contest, "kept" | "awaited">,
): Promise<LabRun> {
  checkWhole("-n", options.tokens, 1, MAX_TOKENS);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  const model = isEmulated(target, options) ? TINY_MODEL : (options.model ?? defaultModel(false));
  return withSession(target, names, { ...options, model }, async (session) => {
    await linkWeights(target, session.build.buildFolder, session.rig.weights);
    return whileMeasuring(target, options, (locked) => measure(locked, session, options, carried));
  });
}

async function measure(
  target: Target,
  { build, setting, ...session }: Session,
  {
    tokens = DEFAULT_TOKENS,
    runs: rounds = DEFAULT_RUNS,
    model,
    sveBits,
    signal,
  }: LabCompareOptions,
  carried: Pick<Contest, "kept" | "awaited">,
): Promise<LabRun> {
  const { hardware } = await detectHardware(target, signal);
  const { emulated, threads, weights } = setting;
  const warnings: Warning[] = emulated ? [] : await busyWarnings(target, hardware);
  if (emulated && (model ?? TINY_MODEL) !== TINY_MODEL) {
    const message = `Under emulation the tiny model takes the place of ${model}.`;
    warnings.push({ id: "tiny-model", message });
  }
  if (!emulated && threads > hardware.cpu.usableThreads) {
    const message = `${threads} threads share ${hardware.cpu.usableThreads} usable CPUs, which lowers the speeds.`;
    warnings.push({ id: "too-many-threads", message });
  }
  const rig = { ...session.rig, target };
  const contest = {
    rig,
    checker: new Checker(rig, build),
    hardware,
    tokens,
    rounds,
    sveBits,
    ...carried,
  };
  const compared = await compareVariants(contest, build.variants);
  const run: LabRun = {
    ...newRun("lab"),
    status: "done",
    subject: `Matrix kernels on ${weights}${emulated ? ", emulated" : ""}`,
    hardware,
    model: null,
    engines: [],
    ...setting,
    tokens,
    variants: compared.variants,
    warnings: [...warnings, ...compared.warnings],
  };
  signal?.throwIfAborted();
  return keepRun(run);
}
