import { sum } from "simple-statistics";
import { PAIRS, plannedRounds, roundsSeconds } from "./confirm.ts";
import { looksCold, typicalLoadSeconds, typicalPace, workloadSeconds } from "./cost.ts";
import { followUpSeconds } from "./follow-ups.ts";
import { actAlike } from "./heat.ts";
import { OVERRUN } from "./meter.ts";
import type { Candidate, Mode } from "./problem.ts";
import { raceSeconds } from "./race.ts";
import { groupsFor, type Step } from "./space.ts";
import type { Start } from "./start.ts";
import type { Workbench } from "./workbench.ts";

/** However dear confirmation is, the search keeps this share of the budget. */
const MIN_SEARCH_SHARE = 0.4;
/** A whole tune, in fresh processes that each time one request. */
const TYPICAL_RUNS: Readonly<Record<Mode, number>> = { quick: 18, thorough: 38 };

/** Shares the budget between search and confirmation, and tells the listener how long is left. */
export class Schedule {
  readonly #bench: Workbench;

  constructor(bench: Workbench) {
    this.#bench = bench;
  }

  /** Before anything has been timed. */
  guess(): void {
    this.#bench.announce(this.#typicalSeconds());
  }

  plan({ baseline, incumbent }: Start, steps: readonly Step[]): void {
    const bench = this.#bench;
    const { meter, problem } = bench;
    const pair = [baseline ?? incumbent, incumbent];
    const later = followUpSeconds(bench, incumbent);
    const proof = roundsSeconds(bench, pair, baseline, PAIRS[problem.mode]);
    meter.reserveSeconds = this.#reserve(pair, baseline, proof + later);

    const lone = roundsSeconds(bench, [incumbent], baseline, plannedRounds(bench, 1));
    const unrivalled = baseline && actAlike(baseline, incumbent, problem);
    const races = steps.map((step) =>
      raceSeconds(bench, incumbent, groupsFor(bench, step, incumbent)),
    );
    const expected = (unrivalled ? (proof + lone) / 2 : proof) + later + sum(races);
    bench.announce(this.#corrected(expected, incumbent));
  }

  #reserve(pair: readonly Candidate[], baseline: Candidate | null, wanted: number): number {
    const bench = this.#bench;
    const most = (1 - MIN_SEARCH_SHARE) * bench.meter.budgetSeconds;
    if (!bench.meter.lean) return Math.min(wanted, most);
    // Part of a pair proves nothing, and may pay for a whole trial.
    for (let rounds = PAIRS[bench.problem.mode]; rounds > 0; rounds--) {
      const seconds = OVERRUN * roundsSeconds(bench, pair, baseline, rounds);
      if (seconds <= most) return seconds;
    }
    return 0;
  }

  /** A first load from a cold disk makes every later one seem as slow, until they show otherwise. */
  #corrected(seconds: number, { engine, pace }: Candidate): number {
    const { meter, problem } = this.#bench;
    if (!meter.firstLoadOnly || !looksCold(problem.model, meter.loadSeconds(engine)))
      return seconds;
    if (meter.timeOverForecast !== null) return seconds * Math.min(1, meter.timeOverForecast);
    const cached = problem.model.summary.sizeBytes < this.#bench.placer(engine).ramBytes;
    if (!cached) return seconds;
    const request = workloadSeconds(problem.workload, pace);
    const warmRun = typicalLoadSeconds(problem.model) + request;
    return (seconds * warmRun) / (meter.loadSeconds(engine) + request);
  }

  #typicalSeconds(): number {
    const { model, hardware, workload, mode, engines } = this.#bench.problem;
    const onDevice = engines.some((engine) => this.#bench.placer(engine).deviceNames.length > 0);
    const pace = typicalPace(model, onDevice, hardware.cpu.usableThreads);
    return TYPICAL_RUNS[mode] * (typicalLoadSeconds(model) + workloadSeconds(workload, pace));
  }
}
