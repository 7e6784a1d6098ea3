import { WorkError } from "../../../system/errors.ts";
import type { Failure } from "../../../engines/engine.ts";
import {
  type Arm,
  confirm,
  isPassing,
  PAIRS,
  plannedRounds,
  roundsSeconds,
  type Setback,
} from "./confirm.ts";
import { retreat } from "./edge.ts";
import { fillRequest, followUpSeconds } from "./follow-ups.ts";
import { OVERRUN, unlessOutOfTime } from "./meter.ts";
import type { Candidate } from "./problem.ts";
import { type Finalists, judge, type Verdict } from "./verdict.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

const MAX_ATTEMPTS = 8;
const ROLES = ["baseline", "exact", "smallerCache"] as const;

export interface Finals extends Verdict {
  arms: Finalists<Arm>;
  filledContext: boolean;
}

/**
 * Confirms the finalists and names the winner. One that fails at the real context backs off, and
 * the pairs start again. `null` if the budget allows not even one round. `field` is kept up to date.
 */
export async function runFinals(
  bench: Workbench,
  field: Finalists<Candidate>,
): Promise<Finals | null> {
  let lastFailure = "";
  for (let attempt = 0; attempt < MAX_ATTEMPTS && present(field).length > 0; attempt++) {
    const result = await attemptFinals(bench, field);
    if (!result || !("failed" in result)) return result;
    lastFailure = result.failure.message;
    replace(bench, field, result);
  }
  throw new WorkError(
    "nothing-holds",
    `No setting held at a context of ${bench.problem.workload.ctx}. ${lastFailure}`,
    "Lower --ctx, raise --margin, or try another build with --engine.",
  );
}

async function attemptFinals(
  bench: Workbench,
  field: Finalists<Candidate>,
): Promise<Finals | Setback | null> {
  const { logbook, problem } = bench;
  const laterSeconds = followUpSeconds(bench, present(field).at(-1) as Candidate);
  const rounds = affordableRounds(bench, field, laterSeconds);
  // The riskiest first, so that a failure wastes least.
  const entrants = present(field).toReversed();
  const result = await confirm(bench, entrants, field.baseline, { rounds, laterSeconds });
  if ("failed" in result) return result;
  const done = result[0]?.runs.length ?? 0;
  if (done === 0) return null;
  const [baseline = null, exact = null, smallerCache = null] = ROLES.map((role) =>
    result.find((arm) => arm.candidate === field[role]),
  );
  const arms = { baseline, exact, smallerCache };
  const verdict = judge(arms, problem);
  const { candidate } = verdict.winner;
  const filled = problem.verify === "full" && (await fillContext(bench, candidate));
  if (typeof filled !== "boolean") return { failed: candidate, failure: filled };
  const planned = plannedRounds(bench, result.length);
  if (done < planned) {
    const message = `The budget allowed ${done} of ${planned} confirming runs, so the evidence is weaker.`;
    logbook.warn("few-pairs", message);
  }
  return { ...verdict, arms, filledContext: filled };
}

function present(field: Finalists<Candidate>): Candidate[] {
  return ROLES.flatMap((role) => field[role] ?? []);
}

/** Decided before any result is seen. Short of time, the smaller cache is the first to go. */
function affordableRounds(
  bench: Workbench,
  field: Finalists<Candidate>,
  laterSeconds: number,
): number {
  const affordable = (reserve: number): number => {
    const seconds = (rounds: number): number =>
      OVERRUN * roundsSeconds(bench, present(field), field.baseline, rounds);
    let rounds = PAIRS[bench.problem.mode];
    while (rounds > 0 && seconds(rounds) > bench.meter.secondsLeft - reserve) rounds--;
    return rounds;
  };
  if (affordable(0) < 3 && field.exact) field.smallerCache = null;
  // With fewer than three pairs hardly any gain can be proven, and the proof comes first.
  const rounds = Math.max(3, affordable(laterSeconds));
  return Math.min(plannedRounds(bench, present(field).length), rounds);
}

/** Whether the whole context was filled, or how that failed. */
async function fillContext(bench: Workbench, winner: Candidate): Promise<boolean | Failure> {
  const { logbook, meter, problem } = bench;
  logbook.emit({
    type: "status",
    message: `Filling the context of ${problem.workload.ctx} tokens`,
  });
  const request = fillRequest(bench, winner);
  let outcome = await unlessOutOfTime(meter.serve(request));
  if (outcome && "failure" in outcome && isPassing(outcome.failure)) {
    logbook.stumble("confirm", winner, outcome.failure);
    outcome = await unlessOutOfTime(meter.serve(request));
  }
  if (outcome) return "failure" in outcome ? outcome.failure : true;
  logbook.warn("context-not-filled", "The budget left no time to fill the context.");
  return false;
}

function replace(
  bench: Workbench,
  field: Finalists<Candidate>,
  { failed, failure }: Setback,
): void {
  const { logbook } = bench;
  const against = field.baseline?.settings ?? bench.defaults(failed.engine);
  logbook.fail(logbook.begin("confirm", failed, against), failure);
  const role = ROLES.find((name) => field[name] === failed) ?? "exact";
  if (role === "baseline" && bench.problem.given) {
    const message = `The command fails on the whole workload, so there is no gain to show. ${failure.message}`;
    logbook.warn("command-fails", message);
  }
  const memory =
    failure.kind === "out-of-memory" || !bench.placer(failed.engine).fits(failed.settings);
  const smaller = memory ? retreat(bench, failed, failure) : null;
  const repeats = (other: Candidate): boolean =>
    other !== failed &&
    other.engine === smaller?.engine &&
    sameSettings(other.settings, smaller.settings);
  field[role] = role === "baseline" || present(field).some(repeats) ? null : smaller;
  if (role === "baseline") field.exact ??= smaller;
}
