/** Benchmarks as other commands read them. */
import { quote } from "shlex";
import { facts, speedSubject, type Subject, subjectOn } from "../../runs/gate/subjects.ts";
import {
  type RunKind,
  type Kinds,
  baselineProblem,
  otherKind,
  type OtherRun,
} from "../../runs/kind.ts";
import { type Measurement, measurementOf } from "../../runs/measurement.ts";
import { tuneKind, type TuneRun, type UnfinishedTune } from "../tune/kind.ts";
import { type BenchRun, benchRun, type CommandsRun, commandsRun } from "./record.ts";
import { hideSecretsInWords } from "../../system/secrets.ts";

export const benchKind: RunKind<BenchRun> = {
  name: "bench",
  schema: benchRun,
  problem: baselineProblem,
  timesModel: true,
  measurements: benchMeasurements,
  subjects: benchSubjects,
  failures: ({ results }) =>
    results.flatMap(({ engine, failure }) =>
      failure ? { id: "engine-failed", message: `${engine} failed. ${failure.message}` } : [],
    ),
};

export const commandsKind: RunKind<CommandsRun> = {
  name: "commands",
  schema: commandsRun,
  problem: baselineProblem,
  listing: ({ results }) => ({ subject: hideSecretsInWords(results[0]?.argv ?? []).join(" ") }),
  subjects: commandSubjects,
};

export type TimedRun = TuneRun | UnfinishedTune | BenchRun | CommandsRun | OtherRun;

/** What `--from` and `--baseline` read. */
export const TIMED_KINDS: Kinds<TimedRun> = [tuneKind, benchKind, commandsKind, otherKind];

/** Whether `--from` can replay it. */
export function hasWinner(run: TimedRun): boolean {
  return run.status === "done" && (run.kind === "tune" || run.kind === "bench");
}

export function benchMeasurements(run: BenchRun): Measurement[] {
  const timed = run.results.filter(({ pp, tg }) => pp ?? tg);
  return timed.map((result) =>
    measurementOf(run, result, run.workload, {
      "no-prompt-depth": run.warnings.some(
        ({ id, message }) => id === "no-prompt-depth" && message.includes(result.engine),
      ),
      "own-prompt": run.workload.text?.path !== undefined,
      unfinished: result.failure !== null,
    }),
  );
}

export function benchSubjects(run: BenchRun): Subject[] {
  return benchMeasurements(run).map((one) => speedSubject(one, run.hardware));
}

export function commandSubjects({ results, hardware }: CommandsRun): Subject[] {
  return results.map(({ argv, figures }) =>
    subjectOn(
      hardware,
      figures,
      facts("build", { command: hideSecretsInWords(argv).map(quote).join(" ") }),
    ),
  );
}
