import { sum } from "simple-statistics";
import { PAIRS, roundSeconds } from "./confirm.ts";
import { typicalLoadSeconds, typicalPace, workloadSeconds } from "./cost.ts";
import { followUpSeconds } from "./follow-ups.ts";
import type { Mode } from "./problem.ts";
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
  readonly #seconds: number;

  constructor(bench: Workbench) {
    this.#bench = bench;
    this.#seconds = bench.meter.secondsLeft;
  }

  /** Before anything has been timed. */
  guess(): void {
    const { model, hardware, workload, mode, engines } = this.#bench.problem;
    const onDevice = engines.some((engine) => this.#bench.placer(engine).deviceNames.length > 0);
    const pace = typicalPace(model, onDevice, hardware.cpu.usableThreads);
    const run = typicalLoadSeconds(model) + workloadSeconds(workload, pace);
    this.#bench.announce(TYPICAL_RUNS[mode] * run);
  }

  plan({ baseline, incumbent }: Start, steps: readonly Step[]): void {
    const bench = this.#bench;
    const proof =
      PAIRS[bench.problem.mode] *
        roundSeconds(bench, [baseline ?? incumbent, incumbent], baseline) +
      followUpSeconds(bench, incumbent);
    bench.meter.reserveSeconds = Math.min(proof, (1 - MIN_SEARCH_SHARE) * this.#seconds);
    const races = steps.map((step) =>
      raceSeconds(bench, incumbent, groupsFor(bench, step, incumbent)),
    );
    bench.announce(proof + sum(races));
  }
}
