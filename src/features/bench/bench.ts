import type { Warning } from "../../system/events.ts";
import type { Engine, Workload } from "../../engines/engine.ts";
import { engineError } from "../../engines/engine-error.ts";
import { busyWarnings } from "../../hardware/load.ts";
import type { RunStatus } from "../../runs/run.ts";
import type { BenchRun } from "./record.ts";
import { keepRun, newRun, saveRun } from "../../runs/save.ts";
import { speedNames, subjectsOf } from "../../runs/gate/subjects.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import { roundOrder } from "../../measure/stats/interleave.ts";
import type { Target } from "../../system/target/target.ts";
import { checkWorkload, chooseWorkload, type WorkloadOptions } from "../../measure/workload.ts";
import { settingsFor } from "../../measure/asked-settings.ts";
import { checkWhole, given } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { type BaselineOptions, GATE_RUNS, Referee } from "../../runs/gate/regression-gate.ts";
import { rooflines } from "../../measure/rooflines.ts";
import { readSetup, type Setup, type SetupOptions } from "./setup.ts";
import { survey } from "../../measure/survey.ts";
import { Lane } from "./lane.ts";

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
  const { workload: name, promptTokens, genTokens, depth, ctx } = options;
  checkWorkload(options);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  const referee = await Referee.open(options);
  const setup = await readSetup(machine, model, options);
  const stored = name === undefined ? setup.workload : { ctx: setup.workload?.ctx };
  const asked = { ...stored, ...given({ workload: name, promptTokens, genTokens, depth, ctx }) };
  const { workload, warnings } = chooseWorkload(asked, setup.model, false);
  setup.warnings.push(...warnings);
  referee.checkPlan(setup.engineIds.length, speedNames(workload));
  return whileMeasuring(machine, options, (target) =>
    measure(target, { ...setup, workload }, asked.ctx !== undefined, referee, options),
  );
}

async function measure(
  target: Target,
  { model, engineIds, rpc, wanted, workload, warnings }: Setup & { workload: Workload },
  checkContext: boolean,
  referee: Referee,
  options: BenchOptions,
): Promise<BenchRun> {
  const { settings: asked = {}, timeoutSeconds, signal, onEvent } = options;
  const runs = options.runs ?? (referee.wanted ? GATE_RUNS : DEFAULT_RUNS);
  const { hardware, engines, ...seen } = await survey(target, engineIds, { rpc, signal, onEvent });
  warnings.push(...seen.warnings);
  const lanes = engines.map((engine) => {
    const fitted = settingsFor(engine, { model, cpu: hardware.cpu }, wanted, asked);
    warnings.push(...fitted.warnings, ...depthWarnings(engine, workload));
    return new Lane(engine, fitted.settings, { model, workload, timeoutSeconds, signal });
  });
  for (const warning of warnings) onEvent?.({ type: "warning", warning });

  const facts = engines.map((engine) => engine.facts);
  const header = { ...newRun("bench"), hardware, model: model.summary, engines: facts, rpc };
  const record = (status: RunStatus): BenchRun => {
    const results = lanes.map((lane) => lane.result(lanes[0] as Lane));
    const distinct = [...new Map(warnings.map((one) => [one.message, one])).values()];
    return { ...header, status, workload, results, warnings: distinct };
  };
  // A store that takes nothing stops the work before it begins, but not once samples exist.
  const save = (status: RunStatus): Promise<void> => saveRun(record(status)).catch(() => {});
  await saveRun(record("running"));
  try {
    for (const lane of checkContext ? lanes : []) {
      onEvent?.({ type: "status", message: `Loading at a context of ${workload.ctx}` });
      await lane.checkContext();
    }
    for (let round = 0; round < runs && lanes.some((lane) => !lane.failure); round++) {
      onEvent?.({ type: "status", message: `Measuring run ${round + 1} of ${runs}` });
      for (const lane of roundOrder(lanes, round)) await lane.sample();
      await save("running");
      await referee.afterRound(target, hardware.cpu, { done: round + 1, rounds: runs }, options);
    }
    const rooflineOf = rooflines(target, { model, hardware }, signal);
    for (const lane of lanes) await lane.findRoofline(rooflineOf);
  } catch (error) {
    await save(signal?.aborted ? "interrupted" : "failed");
    throw error;
  }

  const [first] = lanes;
  if (first?.failure && lanes.every((lane) => lane.failure)) {
    await save("failed");
    throw engineError(first.engine.facts.id, first.failure);
  }
  if (!warnings.some(({ id }) => id === "busy-machine")) {
    warnings.push(...(await busyWarnings(target, hardware)));
  }
  for (const lane of lanes) {
    warnings.push(...lane.warnings(lanes.length > 1 ? ` on ${lane.engine.facts.id}` : ""));
  }
  const done = record("done");
  if (!referee.wanted) return keepRun(done);
  await save("done");
  signal?.throwIfAborted();
  const whole = lanes.every((lane) => !lane.failure);
  return referee.conclude({ ...done, status: "done" }, subjectsOf(done), whole);
}

function depthWarnings({ facts, traits }: Engine, { depth }: Workload): Warning[] {
  if (depth === 0 || traits.promptDepth) return [];
  const message = `${facts.id} cannot time a prompt at depth, so its prompt speed is for an empty cache.`;
  return [{ id: "no-prompt-depth", message }];
}
