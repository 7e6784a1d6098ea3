import { LlamatachError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import { detectHardware } from "../../hardware/detect.ts";
import { busyWarnings } from "../../hardware/load.ts";
import { type ComparisonCache, VariantComparison } from "./comparison/comparison.ts";
import { openLab } from "./sources/folder.ts";
import { USER } from "./sources/recipe.ts";
import { onEachSave } from "./sources/watch.ts";
import { defaultModel, TINY_MODEL } from "./weights/weights.ts";
import type { LabRun } from "./kind.ts";
import { keepRun, newRun } from "../../runs/save.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWhole, MAX_TOKENS } from "../../system/checks.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { DEFAULT_TOKENS, type LabOptions } from "./options.ts";
import { isEmulated, type Session, withTimedSession } from "./session.ts";

export interface LabCompareOptions extends LabOptions {
  /** In each sample. Default: 150, or 32 when watching. */
  tokens?: number | undefined;
  /** Samples of each variant, each in a fresh process. Default: 5, or 3 when watching. */
  runs?: number | undefined;
}

export interface LabWatchOptions extends LabCompareOptions {
  onResult: (run: LabRun) => void | Promise<void>;
  /** Takes a failure that the next save may fix. */
  onError: (error: LlamatachError) => void;
}

const DEFAULT_RUNS = 5;
const WATCHING = { tokens: 32, runs: 3 } as const;
const FIXABLE: readonly string[] = ["lab-no-reference", "lab-bad-recipe", "lab-not-found"];

/** Checks the variants named, or all, and races those that are right against the scalar one. */
export function labCompare(
  names: readonly string[] = [],
  options: LabCompareOptions = {},
): Promise<LabRun> {
  return onTarget(options, (target, watched) => compareOnce(target, names, watched));
}

/** Compares the user's kernel and those named, now and after each save, until `signal` aborts. */
export function labWatch(names: readonly string[], given: LabWatchOptions): Promise<never> {
  return onTarget(given, async (target, options) => {
    const { tokens = WATCHING.tokens, runs = WATCHING.runs, onResult, onError } = options;
    const { folder } = await openLab(options.dir);
    const cache: ComparisonCache = { profiles: new Map() };
    return onEachSave(folder, options.signal, async (signal) => {
      try {
        const own = { ...options, dir: folder, tokens, runs, signal };
        await onResult(await compareOnce(target, [...names, USER], own, cache));
      } catch (error) {
        if (!(error instanceof LlamatachError && FIXABLE.includes(error.code))) throw error;
        onError(error);
      }
    });
  });
}

async function compareOnce(
  target: Target,
  names: readonly string[],
  options: LabCompareOptions,
  watchCache?: ComparisonCache,
): Promise<LabRun> {
  checkWhole("-n", options.tokens, 1, MAX_TOKENS);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  const model = isEmulated(target, options) ? TINY_MODEL : (options.model ?? defaultModel(false));
  return withTimedSession(target, names, { ...options, model }, (session) =>
    measure(session, options, watchCache),
  );
}

async function measure(
  { variants, context, setting }: Session,
  { tokens = DEFAULT_TOKENS, runs: rounds = DEFAULT_RUNS, model }: LabCompareOptions,
  watchCache: ComparisonCache | undefined,
): Promise<LabRun> {
  const { target, signal } = context;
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
  const cache = watchCache ?? { profiles: new Map() };
  const plan = { hardware, tokens, rounds, cache, checkFirst: watchCache && USER };
  const compared = await new VariantComparison(context, plan).run(variants);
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
