import { sum } from "simple-statistics";
import { distinctWarnings, type Warning } from "../../system/events.ts";
import type { Engine, Workload } from "../../engines/engine.ts";
import { mixedCacheWarnings } from "../../engines/cache-types.ts";
import { engineError } from "../../engines/engine-error.ts";
import { addBusyWarning } from "../../hardware/load.ts";
import type { RunStatus } from "../../runs/run.ts";
import type { BenchRun } from "./record.ts";
import { keepRun, newRun, saveRun } from "../../runs/save.ts";
import { speedNames } from "../../runs/gate/subjects.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import { runRounds, checkpointOf } from "../../measure/rounds.ts";
import { samplesOfRuns } from "../../measure/timer.ts";
import { proberFor } from "../../measure/instrument.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWorkload, type WorkloadOptions } from "../../measure/workload.ts";
import { settingsFor } from "../../measure/asked-settings.ts";
import { checkWhole } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { type BaselineOptions, RegressionGate } from "../../runs/gate/regression-gate.ts";
import { rooflines } from "../../measure/rooflines.ts";
import { readSetup, type Setup, type SetupOptions } from "./setup.ts";
import { survey } from "../../measure/survey.ts";
import { EngineArm } from "./engine-arm.ts";
import { benchSubjects, TIMED_KINDS, type TimedRun } from "./kind.ts";
import {
  type AskedWorkload,
  PACE_LENGTHS,
  randomDraftingWarnings,
  settleWorkload,
} from "../../runs/asked-workload.ts";
import type { Speeds } from "../../measure/driver.ts";
import { fitToSpeed } from "../../measure/text/choose.ts";
import { withPrompts } from "../../measure/text/prompt.ts";
import { asMeasured } from "../../measure/text/timed-requests.ts";
import type { Load } from "../../engines/schema.ts";
import type { Settings } from "../../engines/settings.ts";
import { type LoadOptions, refuseOneAtATime } from "../../runs/asked-load.ts";
import { textName } from "../../runs/text-name.ts";
import { askedWorkload, underLoads } from "./workload.ts";
import { InputError } from "../../system/errors.ts";
import { needsClientClock } from "../../engines/client-clock.ts";
import { prepareEngines } from "../../measure/prepare.ts";

export interface BenchOptions extends SetupOptions, WorkloadOptions, LoadOptions, BaselineOptions {
  /** Samples for each engine, each from a fresh process. Default: 3, or what a baseline or gate needs. */
  runs?: number | undefined;
}

const DEFAULT_RUNS = 3;
const MOST_SLOTS = 64;
/** What one run of `mixed` may take. */
const MIXED_SECONDS = 30;

/**
 * Times one setting on each engine, interleaved. `model` may be `null` with `from`. It rejects if
 * every engine fails; otherwise a failure is part of that engine's result.
 */
export async function bench(model: string | null, options: BenchOptions = {}): Promise<BenchRun> {
  const [run] = await onTarget(options, (target, given) => benchOn(target, [model], given));
  return run as BenchRun;
}

/** A run for each model. All of them take turns on one workload. */
export async function benchOn(
  machine: Target,
  models: readonly (string | null)[],
  options: BenchOptions,
): Promise<BenchRun[]> {
  checkWorkload(options);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  const gate = await RegressionGate.open(options, TIMED_KINDS, "bench");
  const baseline = gate.baselineRun as TimedRun | null;
  const choice = { baseline: engineOf(baseline) };
  const setups: Setup[] = [];
  for (const model of models) setups.push(await readSetup(machine, model, options, choice));
  const setup = narrowest(setups);
  if (setups.some(({ engineIds }) => String(engineIds) !== String(setup.engineIds)))
    throw new InputError(
      "different-engines",
      "These models would each be timed in another engine.",
      "Name one for all of them with --engine.",
    );
  const asked = underLoads(await askedWorkload(options, setup, baseline), options, baseline);
  // What text becomes depends on the engines. All else is refused before the lock is taken.
  const { workload } = settleWorkload(asked[0] as AskedWorkload, setup.model, { serves: true });
  if (!workload.text) checkPlan(gate, setup.engineIds.length, workload);
  return whileMeasuring(machine, options, (target) =>
    measure(target, setups, asked, gate, options),
  );
}

/** A workload that fits the model with the shortest context fits them all. */
function narrowest(setups: readonly Setup[]): Setup {
  const limit = ({ model }: Setup): number => model.summary.contextLimit ?? Infinity;
  return setups.reduce((least, one) => (limit(one) < limit(least) ? one : least));
}

function engineOf(run: TimedRun | null): string | undefined {
  if (run?.kind === "tune" && run.status === "done") return run.winner.engine;
  // Other tools' files are of llama.cpp.
  return run?.kind === "bench" ? run.results[0]?.engine : run ? "" : undefined;
}

/** Whether a text is cut to its room shows only as it is timed. */
function checkPlan(gate: RegressionGate, engines: number, workload: Workload): void {
  const cut = workload.text && namesOf({ ...workload, text: { ...workload.text, cut: true } });
  const [planned, stored] = [namesOf(workload), gate.baselineNames];
  gate.checkPlan(engines, cut?.some((name) => stored.includes(name)) ? cut : planned);
}

function namesOf(workload: Workload): string[] {
  return workload.text?.load ? [`throughput, ${textName(workload.text)}`] : speedNames(workload);
}

async function measure(
  target: Target,
  setups: readonly Setup[],
  loads: readonly AskedWorkload[],
  gate: RegressionGate,
  options: BenchOptions,
): Promise<BenchRun[]> {
  const { model: narrow, engineIds, rpc } = narrowest(setups);
  const { settings: asked = {}, timeoutSeconds, signal, onEvent } = options;
  const runs = gate.mostRuns(DEFAULT_RUNS);
  const { hardware, warnings, ...seen } = await survey(target, engineIds, { rpc, signal, onEvent });
  // Where engines have a context of their own, all take that of the model with the shortest.
  let ctx = loads[0]?.ctx;
  const usualCtx = settleWorkload(loads[0] ?? {}, narrow, { serves: true }).workload.ctx;
  const prepared = new Map<Setup, Engine[]>();
  for (const setup of new Set([narrowest(setups), ...setups])) {
    const given = { ...options, ctx, usualCtx, gpus: hardware.gpus };
    const ready = await prepareEngines(seen.engines, [setup.model], given);
    ({ ctx } = ready);
    prepared.set(setup, ready.engines);
    setup.warnings.push(...ready.warnings);
  }
  const engines = prepared.get(narrowest(setups)) ?? [];
  const described = { ...loads[0], ctx };
  const byClient = needsClientClock(engines);
  gate.begin(hardware);
  if (gate.wanted || engines.length > 1) refuseBorrowedLibraries(target, warnings);
  const fitted = setups.flatMap((setup) => {
    const { model, replayed, wanted } = setup;
    return (prepared.get(setup) ?? []).map((engine) => ({
      setup,
      engine,
      ...settingsFor(engine, { model, cpu: hardware.cpu, replayed }, wanted, asked),
    }));
  });
  const serves = engines.every(({ serving }) => serving);
  const { texts, ...chosen } = settleWorkload(described, narrow, { serves });
  checkPlan(gate, engines.length, chosen.workload);
  refuseOneAtATime(engines, loads.at(-1)?.texts?.id.load);
  const onEndpoint = texts !== null || fitted.some((one) => !proberFor(one.engine, [one]));
  const method = { onEndpoint, byClient, timeoutSeconds, signal };
  const mostUsers = loads.at(-1)?.texts?.id.load;
  const armsFor = (workload: Workload): EngineArm[] =>
    fitted.flatMap(({ setup: { model }, engine, settings }) =>
      loads.map((one) => {
        const prompts = texts ? one.texts?.search : undefined;
        const text = workload.text && { text: { ...workload.text, ...one.texts?.id } };
        const own = withPrompts({ ...workload, ...text }, prompts ?? []);
        return new EngineArm(
          engine,
          engine.traits.ownDefaults
            ? settings
            : withSlots(settings, options.from ? undefined : mostUsers, workload.ctx),
          { ...method, model, prompts, workload: own },
        );
      }),
    );
  const shrinks = texts?.id.name === "mixed" && !texts.id.load && described.scale === undefined;
  if (shrinks) onEvent?.({ type: "status", message: "Finding the speed, to size the workload" });
  const pace = shrinks && (await paceOf(armsFor(chosen.workload)));
  const shorter = pace ? fitToSpeed(texts, chosen.workload, pace, MIXED_SECONDS) : null;
  const workload = withPrompts((shorter ?? chosen).workload, texts?.search ?? []);
  const arms = armsFor(workload);
  warnings.push(...chosen.warnings, ...(shorter ? [shorter.warning] : []));
  for (const { setup, engine, settings, ...own } of fitted) {
    setup.warnings.push(...own.warnings);
    setup.warnings.push(...mixedCacheWarnings(settings, engine.facts.devices, setup.model));
    if (!onEndpoint) warnings.push(...depthWarnings(engine, workload));
    if (!texts) warnings.push(...randomDraftingWarnings(settings));
  }
  for (const warning of [...setups.flatMap((one) => one.warnings), ...warnings])
    onEvent?.({ type: "warning", warning });

  const facts = (setup: Setup): BenchRun["engines"] =>
    (prepared.get(setup) ?? []).map((engine) => engine.facts);
  const parts = setups.map((setup) => ({
    ...setup,
    header: {
      ...newRun("bench"),
      hardware,
      model: setup.model.summary,
      engines: facts(setup),
      rpc,
    },
    own: arms.filter(({ model }) => model === setup.model),
  }));
  const records = (status: RunStatus): BenchRun[] =>
    parts.map(({ header, own, ...setup }) => {
      const results = own.map((arm) => arm.result(arms));
      const all = distinctWarnings([...setup.warnings, ...warnings]);
      const timed = asMeasured(
        workload,
        own.flatMap((arm) => arm.runsBeside(arms)),
      );
      return { ...header, status, workload: timed, results, warnings: all };
    });
  const store = (status: RunStatus): Promise<unknown> => Promise.all(records(status).map(saveRun));
  // A store that takes nothing stops the work before it begins, but not once samples exist.
  const save = (status: RunStatus): Promise<unknown> => store(status).catch(() => {});
  await store("running");
  try {
    for (const arm of loads[0]?.ctx !== undefined && !texts ? arms : []) {
      onEvent?.({ type: "status", message: `Loading at a context of ${workload.ctx}` });
      await arm.timeBriefly({ promptTokens: 2, genTokens: 2, depth: 0 });
    }
    await runRounds({
      arms: arms,
      rounds: runs,
      isActive: (arm) => !arm.failure,
      checkpoint: checkpointOf(arms, ["runs", "failure"]),
      async measure({ index, order }) {
        onEvent?.({ type: "status", message: `Measuring ${gate.runLabel(index, runs)}` });
        for (const arm of order) await arm.sample();
      },
      async after(done) {
        await save("running");
        await gate.afterRound(target, hardware.cpu, { done, rounds: runs }, options);
        const enough = gate.isEnough(done, () => records("running").flatMap(benchSubjects));
        return enough ? "stop" : undefined;
      },
    });
    for (const { model, own } of parts) {
      const rooflineOf = rooflines(target, { model, hardware }, signal);
      for (const arm of own) await arm.findRoofline(rooflineOf, arms);
    }
  } catch (error) {
    await save(signal?.aborted ? "interrupted" : "failed");
    throw error;
  }

  const [first] = arms;
  if (first?.failure && arms.every((arm) => arm.failure)) {
    await save("failed");
    throw engineError(first.engine.facts.id, first.failure, first.model);
  }
  await addBusyWarning(warnings, target, hardware);
  for (const { own, warnings: its } of parts) {
    for (const arm of own)
      its.push(...arm.warnings(engines.length > 1 ? ` on ${arm.engine.facts.id}` : ""));
    its.push(...otherPromptWarnings(own.filter(({ load }) => load === own[0]?.load)));
  }
  if (!gate.wanted) return Promise.all(records("done").map(keepRun));
  const done = records("done")[0] as BenchRun;
  await save("done");
  signal?.throwIfAborted();
  gate.checkPlan(engines.length, namesOf(done.workload));
  const whole = arms.every((arm) => !arm.failure && arm.isSound);
  return [await gate.conclude({ ...done, status: "done" }, benchSubjects(done), whole)];
}

/** One server for every number of users, in which each has a slot and a whole context, unless the settings say otherwise. A replayed run keeps its own. */
function withSlots(settings: Settings, load: Load | undefined, ctx: number): Settings {
  const slots =
    settings.slots ?? (load && load.users > 1 ? Math.min(load.users, MOST_SLOTS) : null);
  return slots ? { ...settings, slots, totalCtx: settings.totalCtx ?? slots * ctx } : settings;
}

/** A copied build would be held against the very libraries that it loads. */
function refuseBorrowedLibraries({ env }: Target, warnings: readonly Warning[]): void {
  const borrowed = warnings.find(({ id }) => id === "borrowed-libraries");
  if (!borrowed) return;
  const fix = env.LD_LIBRARY_PATH
    ? "Or unset LD_LIBRARY_PATH."
    : "Until then it cannot be compared.";
  throw new InputError(borrowed.id, borrowed.message, fix);
}

/** Of the slowest. An engine that fails here fails again in its first run, which says why. */
async function paceOf(arms: readonly EngineArm[]): Promise<Speeds | null> {
  const paces: Speeds[] = [];
  for (const arm of arms) {
    const pace = await arm.timeBriefly(PACE_LENGTHS);
    if (pace) paces.push(pace);
  }
  const { pp, tg } = samplesOfRuns(paces);
  return paces.length > 0 ? { pp: Math.min(...pp), tg: Math.min(...tg) } : null;
}

function otherPromptWarnings(arms: readonly EngineArm[]): Warning[] {
  const lengths = arms.flatMap(({ runs: [first] }) =>
    first?.requests ? sum(first.requests.map((one) => one.promptTokens + one.cachedTokens)) : [],
  );
  const message = `The engines' chat templates made the same requests ${lengths.join(" and ")} tokens long, which is part of the ratio on a whole request.`;
  return new Set(lengths).size > 1 ? [{ id: "other-prompts", message }] : [];
}

function depthWarnings({ facts, probing }: Engine, { depth }: Workload): Warning[] {
  if (depth === 0 || probing?.promptDepth) return [];
  const message = `${facts.id} cannot time a prompt at depth, so its prompt speed is for an empty cache.`;
  return [{ id: "no-prompt-depth", message }];
}
