import { median } from "simple-statistics";
import { changesBetween } from "../../engines/command/changes.ts";
import { hideSecrets } from "../../engines/command/secrets.ts";
import { embeddedOptions } from "../../engines/embedded/options.ts";
import type { Launch, Workload } from "../../engines/engine.ts";
import type { Model } from "../../model/model.ts";
import { summarise } from "../../measure/stats/summary.ts";
import type { Arm } from "./search/confirm.ts";
import type { Candidate } from "./search/problem.ts";
import type { Outcome } from "./search/search.ts";
import { loadedMemory } from "../../runs/memory-record.ts";
import type { Finalist, TuneHeader, TuneRun } from "./record.ts";

export function finishedTune(header: TuneHeader, model: Model, outcome: Outcome): TuneRun {
  const { winner, baseline, standard } = outcome;
  const launch = ({ settings, automatic }: Candidate): Launch => ({
    settings,
    automatic,
    ctx: header.workload.ctx,
    marginBytes: header.goal.marginBytes,
  });
  const command = (candidate: Candidate): string[] =>
    candidate.engine.serverCommand(model, launch(candidate));
  const embedded = winner.instrument === "embedded";
  const finalist = (arm: Arm): Finalist => finalistOf(arm, header.workload);
  const serverCommand = command(winner.candidate);
  const screener = winner.candidate.engine.traits.screensInServer ? "llama-server" : "llama-bench";
  const tried = outcome.filledContext ? "full" : "load";
  return {
    ...header,
    status: "done",
    trials: outcome.trials,
    winner: finalist(winner),
    baseline: baseline && finalist(baseline),
    runnersUp: outcome.others.map(finalist),
    gain: outcome.gain,
    standard: standard && {
      engine: winner.candidate.engine.facts.id,
      settings: winner.candidate.settings,
      measuredBy: embedded ? "embedded" : screener,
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
    changes: header.command ? changesBetween(header.command.argv, hideSecrets(serverCommand)) : [],
    verified: winner.instrument === "llama-server" ? tried : "no",
    embeddedOptions: embedded ? embeddedOptions(launch(winner.candidate)) : null,
    seconds: outcome.seconds,
    warnings: [...header.warnings, ...outcome.warnings],
  };
}

function finalistOf({ candidate, instrument, workload, runs }: Arm, asked: Workload): Finalist {
  const speeds = (phase: "pp" | "tg"): number[] => runs.map((run) => run[phase]);
  const report = runs.find((run) => run.report)?.report;
  return {
    engine: candidate.engine.facts.id,
    settings: candidate.settings,
    automatic: candidate.automatic,
    measuredBy: instrument,
    timed: workload,
    firstTokenSeconds:
      workload.depth === asked.depth ? asked.promptTokens / median(speeds("pp")) : null,
    loadSeconds: Math.max(...runs.map((run) => run.loadSeconds)),
    ...(report && { memory: loadedMemory(report) }),
    pp: summarise(speeds("pp"), true),
    tg: summarise(speeds("tg"), true),
  };
}
