import { median } from "simple-statistics";
import { changesBetween } from "../../engines/command/changes.ts";
import { hideSecretValues } from "../../system/secrets.ts";
import { type Launch, launchWith, type Workload } from "../../engines/engine.ts";
import { summarise } from "../../measure/stats/summary.ts";
import type { Arm } from "./search/context.ts";
import type { Candidate } from "./search/problem.ts";
import type { Outcome } from "./search/search.ts";
import { loadedMemory } from "../../engines/load-report.ts";
import type { Finalist, TuneHeader, TuneRun } from "./record.ts";
import { samplesOfRuns } from "../../measure/timer.ts";

export function finishedTune(header: TuneHeader, outcome: Outcome): TuneRun {
  const { winner, baseline, standard } = outcome;
  const { engine, settings } = winner.candidate;
  const launch = (candidate: Candidate): Launch => ({
    ...launchWith(candidate.settings, header.workload.ctx, candidate.automatic),
    marginBytes: header.goal.marginBytes,
  });
  const command = (candidate: Candidate): string[] =>
    candidate.engine.serverCommand(candidate.model, launch(candidate));
  const finalist = (arm: Arm): Finalist => finalistOf(arm, header.workload);
  const serverCommand = command(winner.candidate);
  const ranCommand = engine.serving?.runsCommand && winner.instrument === engine.serving.instrument;
  return {
    ...header,
    status: "done",
    trials: outcome.trials,
    winner: finalist(winner),
    baseline: baseline && finalist(baseline),
    runnersUp: outcome.others.map(finalist),
    gain: outcome.gain,
    standard: standard && {
      engine: engine.facts.id,
      settings,
      measuredBy: standard.instrument,
      workload: standard.workload,
      pp: summarise(standard.pp, false),
      tg: summarise(standard.tg, false),
    },
    alternatives: outcome.alternatives.map(({ reason, candidate, ratio }) => ({
      reason,
      engine: candidate.engine.facts.id,
      settings: candidate.settings,
      ratio,
      serverCommand: command(candidate),
    })),
    serverCommand,
    changes: header.command
      ? changesBetween(header.command.argv, hideSecretValues(serverCommand))
      : [],
    verified: ranCommand ? (outcome.filledContext ? "full" : "load") : "no",
    embeddedOptions: engine.libraryOptions?.(launch(winner.candidate)) ?? null,
    seconds: outcome.seconds,
    warnings: [...header.warnings, ...outcome.warnings],
  };
}

function finalistOf({ candidate, instrument, workload, runs }: Arm, asked: Workload): Finalist {
  const { pp, tg } = samplesOfRuns(runs);
  const report = runs.find((run) => run.report)?.report;
  return {
    engine: candidate.engine.facts.id,
    settings: candidate.settings,
    automatic: candidate.automatic,
    measuredBy: instrument,
    timed: workload,
    firstTokenSeconds: workload.depth === asked.depth ? asked.promptTokens / median(pp) : null,
    loadSeconds: Math.max(...runs.map((run) => run.loadSeconds)),
    ...(report && { memory: loadedMemory(report) }),
    pp: summarise(pp, true),
    tg: summarise(tg, true),
  };
}
