import { WorkError } from "../core/errors.ts";
import type { Warning } from "../core/events.ts";
import type { Workload } from "../engines/engine.ts";
import type { Sampled } from "../engines/probes.ts";
import type { Comparison } from "../stats/comparison.ts";
import type { Arm } from "./confirm.ts";
import { runFinals } from "./finals.ts";
import { type Alternative, measureStandard, standardSeconds, tighterMargin } from "./follow-ups.ts";
import { OutOfTime } from "./meter.ts";
import type { Candidate, Problem, SearchControl, Trial } from "./problem.ts";
import { screen } from "./screen.ts";
import { Workbench } from "./workbench.ts";

export interface Outcome {
  trials: Trial[];
  winner: Arm;
  baseline: Arm | null;
  /** The finalists that lost to the baseline or to the winner. */
  others: Arm[];
  gain: Comparison | null;
  /** The winner on pp512 and tg128. */
  standard: (Sampled & { workload: Workload }) | null;
  alternatives: Alternative[];
  filledContext: boolean;
  warnings: Warning[];
  seconds: { search: number; confirm: number; engine: number };
}

/** Finds the fastest settings, and proves their gain over the defaults. See docs/tuning.md. */
export async function search(problem: Problem, control: SearchControl): Promise<Outcome> {
  const bench = new Workbench(problem, control);
  const { meter, logbook } = bench;
  const started = control.now();
  try {
    const { finalists, alternatives } = await screen(bench, control.deadline);
    const screened = control.now();
    meter.deadline = control.deadline;
    const leader = (finalists.exact ?? finalists.baseline) as Candidate;
    const finals = await runFinals(bench, finalists, standardSeconds(bench, leader));
    if (!finals) throw new OutOfTime();

    const { winner, arms, gain, unprovenCache } = finals;
    if (
      arms.exact &&
      winner === arms.baseline &&
      gain?.verdict === "inconclusive" &&
      gain.ratio > 1
    ) {
      alternatives.push({ reason: "unproven", candidate: arms.exact.candidate, ratio: gain.ratio });
    }
    if (arms.smallerCache && unprovenCache && unprovenCache.ratio > 1) {
      alternatives.push({
        reason: "smaller-cache",
        candidate: arms.smallerCache.candidate,
        ratio: unprovenCache.ratio,
      });
    }
    const standard = await measureStandard(bench, winner);
    alternatives.push(...(await tighterMargin(bench, winner)));
    const others = [arms.exact ?? [], arms.smallerCache ?? []]
      .flat()
      .filter((arm) => arm !== winner);
    const seconds = {
      search: screened - started,
      confirm: control.now() - screened,
      engine: meter.engineSeconds,
    };
    const { trials, warnings } = logbook;
    return {
      trials,
      winner,
      baseline: arms.baseline,
      others,
      gain,
      standard,
      alternatives,
      filledContext: finals.filledContext,
      warnings,
      seconds,
    };
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    throw new WorkError(
      "budget-too-short",
      "The budget ended before one whole request could be timed.",
      "Raise --budget, or describe a shorter workload. The same command resumes.",
    );
  } finally {
    await meter.release();
  }
}
