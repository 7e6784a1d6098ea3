import { randomInt } from "node:crypto";
import { LlamatachError } from "../core/errors.ts";
import type { Warning } from "../core/events.ts";
import { MIB } from "../core/units.ts";
import { DEFAULT_MARGIN_BYTES, type Engine } from "../engines/engine.ts";
import { EMBEDDED, locateEngines } from "../engines/locate.ts";
import { buildStamp, openEngine } from "../engines/open.ts";
import { CACHE_TYPES, type CacheType, type Model } from "../model/model.ts";
import { resolveModel } from "../model/resolve.ts";
import { findResumable, markResumable } from "../runs/resume.ts";
import type { TuneHeader, TuneRun, UnfinishedTune } from "../runs/run.ts";
import { newRun, saveRun } from "../runs/save.ts";
import { finishedTune } from "../runs/tune-record.ts";
import { localTarget } from "../target/local.ts";
import type { Target } from "../target/target.ts";
import { type Goal, MODES, type Mode, type Trial, type TuneEvent } from "../tune/problem.ts";
import { search } from "../tune/search.ts";
import { chooseWorkload, type WorkloadOptions } from "../tune/workload.ts";
import { checkChoice, checkRpc, checkSeconds, checkWhole, checkWorkload } from "./checks.ts";
import { whileMeasuring } from "./measuring.ts";
import type { MeasuringOptions } from "./options.ts";
import { refuseRpcOnEmbedded, type Survey, survey } from "./survey.ts";

/** `start` comes once, before any trial. */
export type TuneProgress = TuneEvent | { type: "start"; run: TuneHeader; resumed: boolean };

export interface TuneOptions extends MeasuringOptions<TuneProgress>, WorkloadOptions {
  /** Default: `quick`. */
  mode?: Mode | undefined;
  /** Counted from when the machine is free to measure. */
  budgetSeconds?: number | undefined;
  /** The smallest cache type that may win. Default: `q8_0`. */
  minKv?: CacheType | undefined;
  /** Memory to leave free on each device. Default: 1024. */
  marginMiB?: number | undefined;
  /** `full` fills the whole context with the winner. Default: `load`. */
  verify?: Goal["verify"] | undefined;
  /** Starts again though the same tune was cut off. */
  fresh?: boolean | undefined;
}

const MAX_MARGIN_MIB = 1_048_576;

/** Finds the fastest settings for a model, and proves their gain over the engine's defaults. */
export async function tune(modelName: string, options: TuneOptions = {}): Promise<TuneRun> {
  const { mode = "quick", minKv = "q8_0", verify = "load", marginMiB, rpc } = options;
  checkWorkload(options);
  checkChoice("mode", mode, MODES);
  checkChoice("--min-kv", minKv, CACHE_TYPES);
  checkChoice("--verify", verify, ["load", "full"]);
  checkWhole("--margin", marginMiB, 0, MAX_MARGIN_MIB);
  checkSeconds("--budget", options.budgetSeconds);
  checkSeconds("--timeout", options.timeoutSeconds);
  checkRpc(rpc);
  const ids = await locateEngines(localTarget, options.engines ?? []);
  refuseRpcOnEmbedded(ids, rpc);
  const opened = await resolveModel(modelName, localTarget, options);
  const { workload, ...chosen } = chooseWorkload(options, opened.model, true);
  const marginBytes = marginMiB === undefined ? DEFAULT_MARGIN_BYTES : marginMiB * MIB;
  const goal: Goal = { workload, mode, minKv, marginBytes, verify };
  const warnings = [...opened.warnings, ...chosen.warnings];
  return whileMeasuring(localTarget, options, (target) =>
    tuneNow(target, { model: opened.model, ids, goal, warnings }, options),
  );
}

async function tuneNow(
  target: Target,
  { model, ids, goal, warnings }: { model: Model; ids: string[]; goal: Goal; warnings: Warning[] },
  options: TuneOptions,
): Promise<TuneRun> {
  const { budgetSeconds, timeoutSeconds, rpc = [], signal, onEvent } = options;
  const now = (): number => performance.now() / 1000;
  const deadline = now() + (budgetSeconds ?? Infinity);
  const deadlineSignal = budgetSeconds
    ? AbortSignal.timeout(Math.ceil(budgetSeconds * 1000))
    : undefined;
  const seen = await survey(target, ids, options);
  const { hardware, engines } = seen;

  const stamps = await Promise.all(ids.map((id) => buildStamp(target, id)));
  const devices = engines.map(({ facts }) => facts.devices?.map((device) => device.description));
  const key = [model.shards, stamps, devices, hardware.cpu, goal, rpc];
  const earlier = options.fresh ? null : await findResumable(key);
  const { workload, ...aims } = goal;
  const header: TuneHeader = {
    ...newRun("tune"),
    ...(earlier && { id: earlier.id, createdAt: earlier.createdAt }),
    hardware,
    model: model.summary,
    engines: engines.map((engine) => engine.facts),
    rpc: [...rpc],
    workload,
    goal: aims,
    seed: earlier?.seed ?? randomInt(2 ** 31),
    trials: earlier?.trials ?? [],
    warnings: [...warnings, ...seen.warnings, ...doubtsOf(earlier, seen.warnings)],
  };
  const journal = earlier?.journal ?? {};
  const save = (status: UnfinishedTune["status"]): Promise<void> =>
    saveRun({ ...header, status, journal });
  await save("running");
  await markResumable(key, header.id);
  onEvent?.({ type: "start", run: { ...header }, resumed: earlier !== null });
  for (const warning of header.warnings) onEvent?.({ type: "warning", warning });

  const checkpoint = (trials: Trial[]): Promise<void> => {
    header.trials = trials;
    return save("running");
  };
  try {
    const reference = await referenceEngine(target, seen, signal);
    const problem = { ...goal, model, hardware, engines, reference, seed: header.seed };
    const control = { now, deadline, deadlineSignal, timeoutSeconds, signal, journal };
    const outcome = await search(problem, { ...control, checkpoint, onEvent });
    const run = finishedTune(header, model, outcome);
    await saveRun(run);
    return run;
  } catch (error) {
    const outOfTime = error instanceof LlamatachError && error.code === "budget-too-short";
    await save(signal?.aborted || outOfTime ? "interrupted" : "failed").catch(() => {});
    throw error;
  }
}

/** A busy machine spoilt the measurements that are kept, though it is quiet now. */
function doubtsOf(earlier: UnfinishedTune | null, current: readonly Warning[]): Warning[] {
  const busy = ({ id }: Warning): boolean => id === "busy-machine";
  if (!earlier?.warnings.some(busy) || current.some(busy)) return [];
  const message = "The machine was busy when this tune began. Use --fresh to measure it all again.";
  return [{ id: "busy-machine", message }];
}

/** The embedded engine, where the user's first build shows a sign of being slow. */
async function referenceEngine(
  target: Target,
  { hardware, engines }: Survey,
  signal: AbortSignal | undefined,
): Promise<Engine | null> {
  const facts = engines[0]?.facts;
  if (!facts || facts.kind === "embedded") return null;
  const onCpu = !facts.devices?.length;
  const suspect = onCpu && (facts.unusedSimd?.length !== 0 || hardware.gpus.length > 0);
  if (!suspect && !facts.debugBuild) return null;
  try {
    return (await openEngine(target, EMBEDDED, { cpu: hardware.cpu, cached: onCpu, signal }))
      .engine;
  } catch (error) {
    if (error instanceof LlamatachError) return null;
    throw error;
  }
}
