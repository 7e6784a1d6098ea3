import { sameSettings } from "../../../../engines/compare-settings.ts";
import type { Failure } from "../../../../engines/engine.ts";
import { WorkError } from "../../../../system/errors.ts";
import type { Arm, SearchContext } from "../context.ts";
import { fillRequest, followUpCost, peakRequest, withRoomForPeak } from "../follow-ups.ts";
import { backOffFinalist } from "../placement/fit.ts";
import { type Candidate, sameDeployment } from "../problem.ts";
import { OVERRUN, unlessOutOfTime } from "../runner.ts";
import type { PlannedRun } from "../costs.ts";
import {
  baselineOf,
  type FailedFinalist,
  isTransient,
  LEAST_PAIRS,
  LONE_RUNS,
  plannedPairs,
  roundsSeconds,
  timeFinalists,
} from "./rounds.ts";
import { type Finalist, type FinalistArm, judge, type Verdict } from "./verdict.ts";

const MAX_ATTEMPTS = 8;

export interface Confirmation {
  /** As they were in the end, after any had backed off or been dropped. */
  finalists: Finalist[];
  /** `null` if the budget allowed not even one round. */
  result:
    | (Verdict & { arms: FinalistArm[]; filledContext: boolean; peak?: PlannedRun["peak"] })
    | null;
}

/** Names the winner. A finalist that fails at the real context backs off, and the pairs start again. */
export async function confirm(context: SearchContext, entered: Finalist[]): Promise<Confirmation> {
  let finalists = entered;
  let lastFailure = "";
  for (let attempt = 0; attempt < MAX_ATTEMPTS && finalists.length > 0; attempt++) {
    const laterSeconds = followUpCost(context, (finalists.at(-1) as Finalist).candidate).seconds;
    // Decided before any result is seen. Short of time, a lossy finalist is the first to go.
    if (
      affordableRounds(context, finalists, 0) < LEAST_PAIRS &&
      finalists.some(({ role }) => role === "exact")
    ) {
      finalists = finalists.filter(({ role }) => role !== "lossy");
    }
    const result = await attemptWith(context, finalists, laterSeconds);
    if (!result || !("failed" in result)) return { finalists, result };
    lastFailure = result.failure.message;
    finalists = replaceFailed(context, finalists, result);
  }
  throw new WorkError(
    "nothing-holds",
    `No setting held at a context of ${context.problem.workload.ctx}. ${lastFailure}`,
    "Lower --ctx, raise --margin, or try another build with --engine.",
  );
}

async function attemptWith(
  context: SearchContext,
  finalists: readonly Finalist[],
  laterSeconds: number,
): Promise<Confirmation["result"] | FailedFinalist> {
  const { log, problem } = context;
  const planned =
    finalists.length > 1
      ? plannedPairs(
          context,
          finalists.map(({ candidate }) => candidate),
        )
      : LONE_RUNS;
  // The proof comes before the follow-ups.
  const rounds = Math.min(
    planned,
    Math.max(LEAST_PAIRS, affordableRounds(context, finalists, laterSeconds)),
  );
  const arms = await timeFinalists(context, finalists, { rounds, laterSeconds });
  if ("failed" in arms) return arms;
  const done = arms[0]?.runs.length ?? 0;
  if (done === 0) return null;

  const verdict = judge(arms, context.objective, problem.workload.text?.load);
  const { candidate } = verdict.winner;
  const filled = problem.verify === "full" && (await fillContext(context, candidate));
  if (typeof filled !== "boolean") return { failed: candidate, failure: filled };
  const peak = await holdPeak(context, verdict.winner);
  if (peak && "kind" in peak) {
    if (candidate !== baselineOf(finalists))
      return { failed: candidate, failure: peak, grown: withRoomForPeak(context, verdict.winner) };
    log.warn(
      "peak-fails",
      `It fails with every user's longest request at once, so give it a larger context. ${peak.message}`,
    );
  }
  if (done < planned) {
    log.warn(
      "few-pairs",
      `The budget allowed ${done} of ${planned} confirming runs, so the evidence is weaker.`,
    );
  }
  return {
    ...verdict,
    arms,
    filledContext: filled,
    peak: peak && !("kind" in peak) ? peak : undefined,
  };
}

function affordableRounds(
  context: SearchContext,
  finalists: readonly Finalist[],
  laterSeconds: number,
): number {
  const candidates = finalists.map(({ candidate }) => candidate);
  const seconds = (rounds: number): number =>
    OVERRUN * roundsSeconds(context, candidates, baselineOf(finalists), rounds);
  let rounds = plannedPairs(context, candidates);
  while (rounds > 0 && seconds(rounds) > context.runner.secondsLeft - laterSeconds) rounds--;
  return rounds;
}

/** Whether the whole context was filled, or how that failed. */
async function fillContext(context: SearchContext, winner: Candidate): Promise<boolean | Failure> {
  const { log, runner, problem } = context;
  log.emit({ type: "status", message: `Filling the context of ${problem.workload.ctx} tokens` });
  const request = fillRequest(context, winner);
  let outcome = await unlessOutOfTime(runner.time(request));
  if (outcome && "failure" in outcome && isTransient(outcome.failure)) {
    log.noteRetry("confirm", winner, outcome.failure);
    outcome = await unlessOutOfTime(runner.time(request));
  }
  if (outcome) return "failure" in outcome ? outcome.failure : true;
  log.warn("context-not-filled", "The budget left no time to fill the context.");
  return false;
}

/** What was held at once, or how that failed. */
async function holdPeak(
  context: SearchContext,
  { candidate, runs }: Arm,
): Promise<PlannedRun["peak"] | Failure> {
  const request = peakRequest(context, candidate, runs);
  if (!request) return undefined;
  context.log.emit({ type: "status", message: "Holding every user's longest request at once" });
  const outcome = await unlessOutOfTime(context.runner.time(request));
  if (outcome) return "failure" in outcome ? outcome.failure : request.peak;
  context.log.warn(
    "peak-not-held",
    "The budget left no time to try every user's longest request at once.",
  );
  return undefined;
}

/** The finalists, with the failed one backed off if less memory may help, and else without it. */
function replaceFailed(
  context: SearchContext,
  finalists: readonly Finalist[],
  { failed, failure, grown }: FailedFinalist,
): Finalist[] {
  const { log } = context;
  const baseline = baselineOf(finalists);
  log.fail(log.begin("confirm", failed, baseline?.settings ?? context.defaults(failed)), failure);
  if (failed === baseline && context.problem.given) {
    const message = `The command fails on the whole workload, so there is no gain to show. ${failure.message}`;
    log.warn("command-fails", message);
  }
  if (grown)
    return finalists.map((one) => (one.candidate === failed ? { ...one, candidate: grown } : one));
  const memory = failure.kind === "out-of-memory" || !context.placer(failed).fits(failed.settings);
  const smaller = memory ? backOffFinalist(context, failed, failure) : null;
  const others = finalists.filter(({ candidate }) => candidate !== failed);
  if (!smaller) return others;
  // Backed off, it is the baseline no longer, and is needed only if no other can stand in.
  if (failed === baseline) {
    const replaced = others.some(({ role }) => role === "exact");
    return replaced ? others : [{ role: "exact", candidate: smaller, ratio: 1 }, ...others];
  }
  const repeated = others.some(
    ({ candidate }) =>
      sameDeployment(candidate, smaller) && sameSettings(candidate.settings, smaller.settings),
  );
  return repeated
    ? others
    : finalists.map((one) => (one.candidate === failed ? { ...one, candidate: smaller } : one));
}
