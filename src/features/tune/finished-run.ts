import { median } from "simple-statistics";
import { changesBetween } from "../../engines/command/changes.ts";
import { unsetWords } from "../../engines/command/command.ts";
import { hideSecretValues } from "../../system/secrets.ts";
import { type Launch, launchWith, type Workload } from "../../engines/engine.ts";
import { summariseLoad } from "../../measure/load/summary.ts";
import { acceptedShare } from "../../measure/text/timed-requests.ts";
import { summarise } from "../../measure/stats/summary.ts";
import type { Arm } from "./search/context.ts";
import type { Candidate } from "./search/problem.ts";
import type { Outcome } from "./search/search.ts";
import { loadedMemory } from "../../engines/load-report.ts";
import type { Finalist, TuneHeader, TuneRun } from "./record.ts";
import { samplesOfRuns } from "../../measure/timer.ts";
import { CLIENT } from "../../engines/client-clock.ts";

/** `unset` are variables of the user's shell that the trials did not have, so the command must not either. */
export function finishedTune(
  header: TuneHeader,
  outcome: Outcome,
  unset: readonly string[] = [],
): TuneRun {
  const { winner, baseline, standard, workload, forecast, loss } = outcome;
  const { engine } = winner.candidate;
  const launch = (candidate: Candidate): Launch => ({
    ...launchWith(candidate.settings, header.workload.ctx, candidate.automatic),
    implied: candidate.implied,
    marginBytes: header.goal.marginBytes,
  });
  const applied = (candidate: Candidate): Pick<TuneRun, "serverCommand" | "handover"> => {
    const command = candidate.engine.serverCommand(candidate.model, launch(candidate));
    const handover = candidate.engine.handover?.(candidate.model, launch(candidate));
    return handover
      ? { serverCommand: command, handover }
      : { serverCommand: [...unsetWords(unset), ...command] };
  };
  const side = ({ candidate }: Arm): Omit<NonNullable<TuneRun["switching"]>["move"], "gain"> => ({
    engine: candidate.engine.facts.id,
    settings: candidate.settings,
    model: candidate.model.summary,
    ...applied(candidate),
  });
  const { switching } = outcome;
  const finalist = (arm: Arm): Finalist =>
    finalistOf(arm.workload.text ? { ...arm, workload } : arm, workload);
  const { serverCommand, handover } = applied(winner.candidate);
  const ranCommand =
    engine.serving?.runsCommand && [engine.serving.instrument, CLIENT].includes(winner.instrument);
  return {
    ...header,
    status: "done",
    model: winner.candidate.model.summary,
    workload,
    trials: outcome.trials,
    winner: finalist(winner),
    baseline: baseline && finalist(baseline),
    runnersUp: outcome.others.map(finalist),
    gain: outcome.gain,
    gains: outcome.gains,
    ...(loss && { loss }),
    ...(forecast && { forecast }),
    standard: standard && {
      engine: engine.facts.id,
      settings: standard.settings,
      measuredBy: standard.instrument,
      workload: standard.workload,
      pp: summarise(standard.pp, false),
      tg: summarise(standard.tg, false),
    },
    alternatives: outcome.alternatives.map(({ candidate, ...judged }) => ({
      ...judged,
      engine: candidate.engine.facts.id,
      settings: candidate.settings,
      ...applied(candidate),
    })),
    serverCommand,
    ...(handover && { handover }),
    ...(switching && {
      switching: {
        stay: {
          ...side(switching.stay),
          changed: switching.stay !== baseline,
          gain: switching.stayGain,
        },
        move: { ...side(switching.move), gain: switching.moveGain },
      },
    }),
    changes: header.command
      ? changesBetween(header.command.argv, hideSecretValues(serverCommand))
      : [],
    verified: ranCommand ? (outcome.filledContext ? "full" : "load") : "no",
    ...(outcome.peak && { peak: outcome.peak }),
    embeddedOptions: engine.libraryOptions?.(launch(winner.candidate)) ?? null,
    ...(outcome.budgetForProofSeconds && { budgetForProofSeconds: outcome.budgetForProofSeconds }),
    seconds: outcome.seconds,
    warnings: [...header.warnings, ...outcome.warnings],
  };
}

/** A brief run says nothing of a request at another depth, or of text. */
export function isTimedAsAsked(timed: Workload, asked: Workload): boolean {
  return timed.depth === asked.depth && Boolean(timed.text) === Boolean(asked.text);
}

function finalistOf({ candidate, instrument, workload, runs }: Arm, asked: Workload): Finalist {
  const { pp, tg } = samplesOfRuns(runs);
  const [load, served] = [workload.text?.load, runs.flatMap((run) => run.served ?? [])];
  const report = runs.find((run) => run.report)?.report;
  return {
    engine: candidate.engine.facts.id,
    settings: candidate.settings,
    automatic: candidate.automatic,
    measuredBy: instrument,
    timed: workload,
    firstTokenSeconds: isTimedAsAsked(workload, asked) ? asked.promptTokens / median(pp) : null,
    loadSeconds: Math.max(...runs.map((run) => run.loadSeconds)),
    ...(load && served.length > 0 && { load: summariseLoad(served, load, acceptedShare(runs)) }),
    ...(report && { memory: loadedMemory(report, candidate.model) }),
    pp: summarise(pp, true),
    tg: summarise(tg, true),
  };
}
