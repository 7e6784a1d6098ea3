import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { type Program, readProgram } from "../../terminal/command-line.ts";
import { type Metric, parseMetric } from "./command-metric.ts";
import { addBusyWarning } from "../../hardware/load.ts";
import type { Judged, RunStatus } from "../../runs/run.ts";
import type { CommandsRun } from "./record.ts";
import { newRun, saveRun } from "../../runs/save.ts";
import type { Direction } from "../../measure/stats/figure.ts";
import { MAX_RUNS } from "../../measure/stats/gate.ts";
import { runRounds, checkpointOf } from "../../measure/rounds.ts";
import { findMemoryMeter, type MemoryMeter } from "../../system/target/peak-memory.ts";
import type { Target } from "../../system/target/target.ts";
import { checkSeconds, checkWhole } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget, type TargetOptions } from "../../system/target/on-target.ts";
import { type BaselineOptions, RegressionGate } from "../../runs/gate/regression-gate.ts";
import { surveyMachine } from "../../measure/survey.ts";
import { CommandArm, PEAK_MEMORY, WALL_TIME } from "./command-arm.ts";
import { commandSubjects, TIMED_KINDS } from "./kind.ts";
import { withoutPause } from "../../system/pauses.ts";
import { LEAST_RUNS } from "../../measure/stats/sequential.ts";
import { FileWatch } from "../../system/target/file-watch.ts";
import { withScratch } from "../../system/target/scratch.ts";

export interface CommandsOptions extends BaselineOptions, Observed, TargetOptions {
  /** Timed runs of each command. Default: 10, or what a baseline or gate needs. */
  runs?: number | undefined;
  /** Runs of each before those, to fill the caches. Default: 1. */
  warmUpRuns?: number | undefined;
  /** Hands each line to /bin/sh, or to PowerShell on Windows. */
  shell?: boolean | undefined;
  /** Patterns or JSON paths of numbers in the output, where higher is better, and where lower is. */
  metrics?: readonly string[] | undefined;
  lowerMetrics?: readonly string[] | undefined;
  /** The limit on each run. Default: 600. */
  timeoutSeconds?: number | undefined;
}

interface Plan {
  programs: Program[];
  metrics: Metric[];
  gate: RegressionGate;
}

const TIMEOUT_SECONDS = 600;
const MAX_COMMANDS = 26;

/**
 * Times any programs in turns, and holds each against the first. A command is a line, which is
 * split as a shell would, or an array of words. It rejects if a command fails.
 */
export function benchCommands(
  commands: readonly (string | readonly string[])[],
  options: CommandsOptions = {},
): Promise<CommandsRun & Judged> {
  return onTarget(options, (target, given) => benchCommandsOn(target, commands, given));
}

async function benchCommandsOn(
  machine: Target,
  commands: readonly (string | readonly string[])[],
  options: CommandsOptions,
): Promise<CommandsRun & Judged> {
  checkWhole("The number of commands", commands.length, 1, MAX_COMMANDS);
  checkWhole("--runs", options.runs, 1, MAX_RUNS);
  checkWhole("--warmup", options.warmUpRuns, 0, MAX_RUNS);
  checkSeconds("--timeout", options.timeoutSeconds);
  const metrics = readMetrics(options);
  const gate = await RegressionGate.open(options, TIMED_KINDS, "commands");
  gate.checkPlan(commands.length, [WALL_TIME, PEAK_MEMORY, ...metrics.map(({ name }) => name)]);
  const programs = await Promise.all(
    commands.map((command) => readProgram(machine, command, options.shell ?? false, commands)),
  );
  return whileMeasuring(machine, options, async (target) => {
    return withScratch(target, async (folder) => {
      const meter = await findMemoryMeter(target, folder, options.signal);
      return measure(target, meter, { programs, metrics, gate }, options);
    });
  });
}

function readMetrics({ metrics = [], lowerMetrics = [] }: CommandsOptions): Metric[] {
  const read = (texts: readonly string[], better: Direction): Metric[] =>
    texts.map((text) => parseMetric(text, better));
  const all = [...read(metrics, "higher"), ...read(lowerMetrics, "lower")];
  const names = [WALL_TIME, PEAK_MEMORY, ...all.map(({ name }) => name)];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice === undefined) return all;
  const fix = "Give each metric once. A group names one, as in (?<speed>[\\d.]+).";
  throw new InputError("bad-metric", `Two figures are named ${twice}.`, fix);
}

async function measure(
  target: Target,
  meter: MemoryMeter | null,
  { programs, metrics, gate }: Plan,
  options: CommandsOptions,
): Promise<CommandsRun & Judged> {
  const { warmUpRuns = 1, timeoutSeconds = TIMEOUT_SECONDS } = options;
  const runs = gate.mostRuns(LEAST_RUNS);
  const { signal, onEvent } = options;
  const { hardware, warnings } = await surveyMachine(target, options);
  gate.begin(hardware);
  const files = new FileWatch(target);
  const paths = programs.flatMap(({ watched }) => watched);
  if (!meter) {
    const fix =
      target.platform === "win32"
        ? ""
        : " It needs GNU time, the package `time`, and room in TMPDIR.";
    warnings.push({ id: "no-peak-memory", message: `Peak memory was not measured.${fix}` });
  }
  for (const warning of warnings) onEvent?.({ type: "warning", warning });
  const method = { target, meter, metrics, limits: { timeoutMs: timeoutSeconds * 1000, signal } };
  const arms = programs.map((program, index) => {
    const label = programs.length > 1 ? `command #${index + 1}` : "the command";
    return new CommandArm(program, label, method);
  });
  const header = { ...newRun("commands"), hardware };
  const record = <Status extends RunStatus>(status: Status): CommandsRun & { status: Status } => {
    return { ...header, status, results: arms.map((arm) => arm.result()), warnings };
  };
  try {
    for (let round = 0; round < warmUpRuns; round++) {
      onEvent?.({ type: "status", message: "Warming up" });
      for (const arm of arms) await withoutPause(() => arm.warmUp());
    }
    await files.check(paths);
    await runRounds({
      arms: arms,
      rounds: runs,
      checkpoint: checkpointOf(arms, ["samples"]),
      async measure({ index, order }) {
        await saveRun(record("running")).catch(() => {});
        onEvent?.({ type: "status", message: `Measuring ${gate.runLabel(index, runs)}` });
        for (const arm of order) await arm.sample();
      },
      async after(done) {
        await files.check(paths);
        await gate.afterRound(target, hardware.cpu, { done, rounds: runs }, options);
        return gate.isEnough(done, () => commandSubjects(record("running"))) ? "stop" : undefined;
      },
    });
    await addBusyWarning(warnings, target, hardware);
    signal?.throwIfAborted();
    warnings.push(...arms.flatMap((arm) => arm.warnings()));
    const done = record("done");
    return await gate.conclude(done, commandSubjects(done), true);
  } catch (error) {
    await saveRun(record(signal?.aborted ? "interrupted" : "failed")).catch(() => {});
    throw error;
  }
}
