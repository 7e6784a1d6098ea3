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
import { isConcurrent } from "../../measure/load/served.ts";
import type { Warning } from "../../system/events.ts";
import {
  type BenchResult,
  type BenchRun,
  benchRun,
  type CommandsRun,
  commandsRun,
  type UrlsRun,
  urlsRun,
} from "./record.ts";
import { hideSecretsInWords } from "../../system/secrets.ts";
import { groupBy } from "../../system/group-by.ts";

export const benchKind: RunKind<BenchRun> = {
  name: "bench",
  schema: benchRun,
  problem: baselineProblem,
  timesModel: true,
  // Speeds that were shared among users belong in no table of one user's.
  measurements: (run) =>
    run.results.some(({ load }) => isConcurrent(load)) ? [] : benchMeasurements(run),
  subjects: benchSubjects,
  failures: ({ results }) =>
    results.flatMap(({ engine, failure, load }) =>
      failure
        ? { id: "engine-failed", message: `${engine} failed. ${failure.message}` }
        : failedRequests(engine, load),
    ),
};

export const commandsKind: RunKind<CommandsRun> = {
  name: "commands",
  schema: commandsRun,
  problem: baselineProblem,
  listing: ({ results }) => ({ subject: hideSecretsInWords(results[0]?.argv ?? []).join(" ") }),
  subjects: commandSubjects,
};

export const urlsKind: RunKind<UrlsRun> = {
  name: "urls",
  schema: urlsRun,
  problem: baselineProblem,
  listing: ({ results }) => ({ subject: results[0]?.url ?? "" }),
  subjects: urlSubjects,
  failures: ({ results }) => results.flatMap(({ url, load }) => failedRequests(url, load)),
};

function failedRequests(server: string, load: BenchResult["load"]): Warning[] {
  const message = `Requests to ${server} failed, or could not be timed.`;
  return load?.unsound ? [{ id: "requests-failed", message }] : [];
}

export type TimedRun = TuneRun | UnfinishedTune | BenchRun | CommandsRun | UrlsRun | OtherRun;

/** What `--from` and `--baseline` read. */
export const TIMED_KINDS: Kinds<TimedRun> = [
  tuneKind,
  benchKind,
  commandsKind,
  urlsKind,
  otherKind,
];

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
  const subjects = benchMeasurements(run).map((one) => speedSubject(one, run.hardware));
  if (!run.workload.text?.load) return subjects;
  // An engine is one subject, with the figures of each load.
  const timed = run.results.filter(({ pp, tg }) => pp ?? tg);
  return subjects.flatMap((subject, index) => {
    const own = timed.filter(({ engine }) => engine === timed[index]?.engine);
    return own[0] === timed[index]
      ? { ...subject, figures: own.flatMap(({ figures = [] }) => figures) }
      : [];
  });
}

export function urlSubjects({ results, hardware }: UrlsRun): Subject[] {
  return [...groupBy(results, ({ server }) => server).values()].map((own) => {
    const said = [
      ...facts("build", { address: own[0]?.url }),
      ...facts("model", { model: own[0]?.model }),
    ];
    return subjectOn(
      hardware,
      own.flatMap(({ figures }) => figures),
      said,
    );
  });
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
