/** One tune under way: its stored record, and the problem and the controls of its search. */
import { wasBusy } from "../../hardware/load.ts";
import { SERVING_VARIABLE } from "../../engines/command/flags.ts";
import { containerOf } from "../../engines/command/container.ts";
import { mattersToSpeed } from "../../system/variables.ts";
import { flagVariables } from "../../engines/engine-process.ts";
import { draftersOf } from "./drafters.ts";
import { randomInt } from "node:crypto";
import { LlamatachError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import { MIB } from "../../system/units.ts";
import { HIDDEN, isSecretVariable, hideSecretsInWord } from "../../system/secrets.ts";
import { DEFAULT_MARGIN_BYTES, type Engine } from "../../engines/engine.ts";
import { bundledLibrary } from "../../engines/all.ts";
import { BUILT_IN } from "../../engines/locate.ts";
import { openEngine } from "../../engines/open.ts";
import { cacheRank } from "../../engines/cache-types.ts";
import { DEFAULT_MAX_KLD } from "../../measure/quality/divergence.ts";
import { measureDivergence } from "../../measure/quality/measure.ts";
import { workloadText } from "../../measure/quality/text.ts";
import { CACHE_TYPES } from "../../model/model.ts";
import type { Trial, TuneHeader, UnfinishedTune } from "./record.ts";
import { newRun, runPath, saveRun, unlessStored } from "../../runs/save.ts";
import { keyOn, readCached, writeCached } from "../../system/store/cache.ts";
import type { Target } from "../../system/target/target.ts";
import type { Goal, Problem, SearchControl } from "./search/problem.ts";
import { type TuneOptions, weightsOf } from "./options.ts";
import type { OpenTask, Task } from "./model-task.ts";
import { readRun } from "../../runs/read.ts";
import { tuneKind } from "./kind.ts";

/** Variables that decide which devices an engine uses, and how. */
const ENGINE_VARIABLE = /^(GGML|OMP|HSA|VK|RADV|ONEAPI|SYCL)_|_VISIBLE_DEVICES$/;
const LOADER_VARIABLE = /^(DY)?LD_LIBRARY_PATH$/;
const SERVER_VARIABLE = /^LLAMA_(ARG_|LOG_|API_KEY$|CACHE$)/;

export interface Tuning {
  target: Target;
  header: TuneHeader;
  problem: Problem;
  control: SearchControl;
  save: (status: UnfinishedTune["status"]) => Promise<void>;
}

/** Starts the budget's clock, opens the engines, and resumes the same tune if one was cut off. */
export async function beginTuning(
  target: Target,
  openTask: OpenTask,
  options: TuneOptions,
): Promise<Tuning> {
  const { budgetSeconds, timeoutSeconds, signal, onEvent } = options;
  const now = (): number => performance.now() / 1000;
  const deadline = now() + (budgetSeconds ?? Infinity);
  const deadlineSignal = budgetSeconds
    ? AbortSignal.timeout(Math.ceil(budgetSeconds * 1000))
    : undefined;
  const task = await openTask(target);
  const { model, hardware, engines, stamps, rpc, command, texts } = task;
  const { drafters, warnings: found } = await draftersOf(target, task, options);
  const goal = goalOf(task, options);
  const environment = variablesInForce(target, task);

  const devices = engines.map(({ facts }) => facts.devices?.map((device) => device.description));
  const key = [
    model.shards,
    stamps,
    devices,
    hardware.cpu,
    goal,
    rpc,
    command,
    environment,
    drafters.map((one) => one.model?.shards),
    ...engines.flatMap((engine, at) => {
      const own = task.models?.[at] ?? model;
      return engine.traits.ownDefaults || own !== model
        ? [[own.summary, own.shards, engine.defaults(own)]]
        : [];
    }),
  ];
  const earlier = options.fresh ? null : await findResumable(keyOn(target, key));
  const { workload, ...aims } = goal;
  const header: TuneHeader = {
    ...newRun("tune"),
    ...(earlier && { id: earlier.id, createdAt: earlier.createdAt }),
    hardware,
    model: model.summary,
    engines: engines.map((engine) => engine.facts),
    rpc,
    command,
    environment,
    workload,
    ownPrompt: workload.text?.path !== undefined,
    ...(options.ctx !== undefined && { askedCtx: true }),
    goal: aims,
    seed: earlier?.seed ?? randomInt(2 ** 31),
    trials: earlier?.trials ?? [],
    warnings: [
      ...task.warnings,
      ...found,
      ...(texts?.warnings ?? []),
      ...doubtsOf(earlier, task.warnings),
    ],
  };
  const journal = earlier?.journal ?? {};
  const save: Tuning["save"] = (status) => saveRun({ ...header, status, journal });
  let storing = true;
  // A store that takes nothing stops the work before it begins, but not once trials exist.
  const checkpoint = async (trials: Trial[]): Promise<void> => {
    header.trials = trials;
    const [warning] = await unlessStored("The newest trial", save("running"));
    if (warning && storing) onEvent?.({ type: "warning", warning });
    storing = !warning;
  };
  await Promise.all([save("running"), markResumable(keyOn(target, key), header.id)]);
  onEvent?.({ type: "start", run: { ...header }, resumed: earlier !== null });
  for (const warning of header.warnings) onEvent?.({ type: "warning", warning });

  const problem: Problem = {
    ...goal,
    model,
    hardware,
    engines,
    models: task.models,
    texts: texts ?? undefined,
    drafters,
    reference: await referenceEngine(target, task, signal),
    given: task.given,
    fetchedDrafter: task.fetchedDrafter,
    reservedBytes: task.reservedBytes,
    seed: header.seed,
  };
  const control: SearchControl = {
    now,
    deadline,
    budgetSeconds,
    deadlineSignal,
    timeoutSeconds,
    signal,
    journal,
    checkpoint,
    measureLoss: (request) => measureDivergence({ ...request, target, text: workloadText(texts) }),
    onEvent,
  };
  return { target, header, problem, control, save };
}

function goalOf(task: Task, options: TuneOptions): Goal {
  const { mode = "quick", verify = "load", marginMiB } = options;
  // A cache type that the user already runs with, or pins, is one that they accept.
  const own = task.engines[0]?.traits.ownDefaults && task.engines[0].defaults(task.model);
  const accepted = cacheRank({ ctk: "q8_0", ctv: "q8_0", ...own, ...task.given, ...task.pins });
  return {
    workload: task.workload,
    mode,
    minKv: options.minKv ?? CACHE_TYPES[Math.max(accepted, 1)] ?? "q8_0",
    maxKld: options.maxKld ?? DEFAULT_MAX_KLD.cache,
    marginBytes:
      marginMiB === undefined ? (task.marginBytes ?? DEFAULT_MARGIN_BYTES) : marginMiB * MIB,
    verify,
    pins: task.pins,
    weights: weightsOf(options),
  };
}

/** llama-server's own variables count only for a command; otherwise the trials leave them out. */
function variablesInForce(
  target: Target,
  { command, engines, variables = {} }: Task,
): Record<string, string> {
  if (command && containerOf(command.argv)) return {};
  const env = { ...target.env, ...variables };
  const ownBuild = engines.some(({ facts }) => !bundledLibrary(facts));
  const counts = (name: string): boolean =>
    (name in variables && mattersToSpeed(name)) ||
    ENGINE_VARIABLE.test(name) ||
    (ownBuild && LOADER_VARIABLE.test(name)) ||
    (command !== null && SERVER_VARIABLE.test(name));
  const shown = (name: string, value: string = env[name] ?? ""): string =>
    isSecretVariable(name) || hideSecretsInWord(value, name) !== value ? HIDDEN : value;
  const names = Object.keys(env).filter(
    (name) => counts(name) && (env[name] || ENGINE_VARIABLE.test(name)),
  );
  return Object.fromEntries(names.sort().map((name) => [name, shown(name)]));
}

/** Those that would change the printed command unseen. A key or an address stays. Windows has no `env`. */
export function variablesLeftOut(target: Target, { command, hardware }: TuneHeader): string[] {
  if (command || hardware.system.platform === "win32") return [];
  return flagVariables(target).filter((name) => !SERVING_VARIABLE.test(name));
}

/** A busy machine spoilt the measurements that are kept, though it is quiet now. */
function doubtsOf(earlier: UnfinishedTune | null, current: readonly Warning[]): Warning[] {
  if (!wasBusy(earlier?.warnings ?? []) || wasBusy(current)) return [];
  const message = "The machine was busy when this tune began. Use --fresh to measure it all again.";
  return [{ id: "busy-machine", message }];
}

/** The embedded engine, where the user's first build shows a sign of being slow. */
async function referenceEngine(
  target: Target,
  { hardware, engines, command }: Task,
  signal: AbortSignal | undefined,
): Promise<Engine | null> {
  const facts = engines[0]?.facts;
  // A command's wrapper and flags would be blamed on its build.
  if (!facts || bundledLibrary(facts) || command || engines[0]?.traits.ownDefaults) return null;
  const onCpu = !facts.devices?.length;
  const suspect = onCpu && (facts.unusedSimd?.length !== 0 || hardware.gpus.length > 0);
  if (!suspect && !facts.debugBuild) return null;
  const opening = openEngine(target, BUILT_IN, { cpu: hardware.cpu, cached: onCpu, signal });
  return opening.then(
    ({ engine }) => engine,
    (error: unknown) => (error instanceof LlamatachError ? null : Promise.reject(error)),
  );
}

/** Notes which run is at work on the problem that `key` describes. */
function markResumable(key: unknown, id: string): Promise<void> {
  return writeCached("searches", key, id);
}

/** The tune of the same problem that was cut off. A failed one would only replay its failure. */
async function findResumable(key: unknown): Promise<UnfinishedTune | null> {
  const id = await readCached<string>("searches", key);
  const run = id === null ? null : await readRun(runPath(id), [tuneKind]).catch(() => null);
  return run?.status === "running" || run?.status === "interrupted" ? run : null;
}
