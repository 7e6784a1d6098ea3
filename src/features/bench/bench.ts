import type { Warning } from "../../system/events.ts";
import type { Engine, Workload } from "../../engines/engine.ts";
import { engineError } from "../../engines/engine-error.ts";
import { busyWarnings } from "../../hardware/load.ts";
import type { RunStatus } from "../../runs/run.ts";
import type { BenchRun } from "./record.ts";
import { keepRun, newRun, saveRun } from "../../runs/save.ts";
import { speedNames } from "../../runs/gate/subjects.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import { runRounds } from "../../measure/rounds.ts";
import { proberFor } from "../../measure/timer.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWorkload, type WorkloadOptions } from "../../measure/workload.ts";
import { settingsFor } from "../../measure/asked-settings.ts";
import { checkWhole, given } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import {
  type BaselineOptions,
  GATE_RUNS,
  RegressionGate,
} from "../../runs/gate/regression-gate.ts";
import { rooflines } from "../../measure/rooflines.ts";
import { readSetup, type Setup, type SetupOptions } from "./setup.ts";
import { survey } from "../../measure/survey.ts";
import { EngineArm } from "./engine-arm.ts";
import { benchSubjects, TIMED_KINDS } from "./kind.ts";
import { readWorkload, settleWorkload } from "../../runs/asked-workload.ts";

export interface BenchOptions extends SetupOptions, WorkloadOptions, BaselineOptions {
  /** Samples for each engine, each from a fresh process. Default: 3, or 10 with a baseline or gate. */
  runs?: number | undefined;
}

const DEFAULT_RUNS = 3;

/**
 * Times one setting on each engine, interleaved. `model` may be `null` with `from`. It rejects if
 * every engine fails; otherwise a failure is part of that engine's result.
 */
export function bench(model: string | null, options: BenchOptions = {}): Promise<BenchRun> {
  return onTarget(options, (target, given) => benchOn(target, model, given));
}

async function benchOn(
  machine: Target,
  model: string | null,
  options: BenchOptions,
): Promise<BenchRun> {
  checkWorkload(options);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  const gate = await RegressionGate.open(options, TIMED_KINDS);
  const setup = await readSetup(machine, model, options);
  const asked = await readWorkload(
    options,
    options.workload === undefined ? setup.workload : given({ ctx: setup.workload?.ctx }),
  );
  const { workload, warnings } = settleWorkload(asked, setup.model, { serves: false });
  setup.warnings.push(...warnings);
  gate.checkPlan(setup.engineIds.length, speedNames(workload));
  return whileMeasuring(machine, options, (target) =>
    measure(target, { ...setup, workload }, asked.ctx !== undefined, gate, options),
  );
}

async function measure(
  target: Target,
  { model, engineIds, rpc, wanted, workload, warnings }: Setup & { workload: Workload },
  checkContext: boolean,
  gate: RegressionGate,
  options: BenchOptions,
): Promise<BenchRun> {
  const { settings: asked = {}, timeoutSeconds, signal, onEvent } = options;
  const runs = options.runs ?? (gate.wanted ? GATE_RUNS : DEFAULT_RUNS);
  const { hardware, engines, ...seen } = await survey(target, engineIds, { rpc, signal, onEvent });
  warnings.push(...seen.warnings);
  const fitted = engines.map((engine) => ({
    engine,
    ...settingsFor(engine, { model, cpu: hardware.cpu }, wanted, asked),
  }));
  const onEndpoint = fitted.some((one) => !proberFor(one.engine, [one]));
  const arms = fitted.map(({ engine, settings, ...own }) => {
    warnings.push(...own.warnings, ...(onEndpoint ? [] : depthWarnings(engine, workload)));
    return new EngineArm(engine, settings, { model, workload, onEndpoint, timeoutSeconds, signal });
  });
  for (const warning of warnings) onEvent?.({ type: "warning", warning });

  const facts = engines.map((engine) => engine.facts);
  const header = { ...newRun("bench"), hardware, model: model.summary, engines: facts, rpc };
  const record = (status: RunStatus): BenchRun => {
    const results = arms.map((arm) => arm.result(arms[0] as EngineArm));
    const distinct = [...new Map(warnings.map((one) => [one.message, one])).values()];
    return { ...header, status, workload, results, warnings: distinct };
  };
  // A store that takes nothing stops the work before it begins, but not once samples exist.
  const save = (status: RunStatus): Promise<void> => saveRun(record(status)).catch(() => {});
  await saveRun(record("running"));
  try {
    for (const arm of checkContext ? arms : []) {
      onEvent?.({ type: "status", message: `Loading at a context of ${workload.ctx}` });
      await arm.checkContext();
    }
    await runRounds({
      arms: arms,
      rounds: runs,
      isActive: (arm) => !arm.failure,
      async measure({ index, order }) {
        onEvent?.({ type: "status", message: `Measuring run ${index + 1} of ${runs}` });
        for (const arm of order) await arm.sample();
        await save("running");
      },
      after: (done) => gate.afterRound(target, hardware.cpu, { done, rounds: runs }, options),
    });
    const rooflineOf = rooflines(target, { model, hardware }, signal);
    for (const arm of arms) await arm.findRoofline(rooflineOf);
  } catch (error) {
    await save(signal?.aborted ? "interrupted" : "failed");
    throw error;
  }

  const [first] = arms;
  if (first?.failure && arms.every((arm) => arm.failure)) {
    await save("failed");
    throw engineError(first.engine.facts.id, first.failure);
  }
  if (!warnings.some(({ id }) => id === "busy-machine")) {
    warnings.push(...(await busyWarnings(target, hardware)));
  }
  for (const arm of arms) {
    warnings.push(...arm.warnings(arms.length > 1 ? ` on ${arm.engine.facts.id}` : ""));
  }
  const done = record("done");
  if (!gate.wanted) return keepRun(done);
  await save("done");
  signal?.throwIfAborted();
  const whole = arms.every((arm) => !arm.failure);
  return gate.conclude({ ...done, status: "done" }, benchSubjects(done), whole);
}

function depthWarnings({ facts, probing }: Engine, { depth }: Workload): Warning[] {
  if (depth === 0 || probing?.promptDepth) return [];
  const message = `${facts.id} cannot time a prompt at depth, so its prompt speed is for an empty cache.`;
  return [{ id: "no-prompt-depth", message }];
}
