import type { Engine, ServeOutcome, Workload } from "../../../engines/engine.ts";
import { changedSettings, type Settings } from "../../../engines/settings.ts";
import { type Random, seededRandom } from "../../../system/random.ts";
import type { Arm } from "./confirm.ts";
import { Logbook } from "./logbook.ts";
import { Meter } from "./meter.ts";
import { Noise } from "./noise.ts";
import type { OffloadCost } from "./offload-cost.ts";
import { withPins } from "./pins.ts";
import { Placer } from "./placer.ts";
import type { Candidate, Problem, SearchControl, Stage, Trial } from "./problem.ts";

/** What every step of one search shares. */
export class Workbench {
  readonly problem: Problem;
  readonly logbook: Logbook;
  readonly meter: Meter;
  readonly random: Random;
  readonly noise: Noise = new Noise();
  readonly offloadCosts: Map<Engine, OffloadCost> = new Map();
  readonly #placers = new Map<Engine, Placer>();
  readonly #briefRuns: Arm[] = [];

  constructor(problem: Problem, control: SearchControl) {
    this.problem = problem;
    this.logbook = new Logbook(control.onEvent);
    this.meter = new Meter(problem, control, this.logbook);
    this.random = seededRandom(problem.seed);
  }

  placer(engine: Engine): Placer {
    const placer = this.#placers.get(engine) ?? new Placer(this.problem, engine);
    this.#placers.set(engine, placer);
    return placer;
  }

  defaults(engine: Engine): Settings {
    return withPins(engine.defaults(this.problem.model), this.problem.pins);
  }

  /** Tells the listener how long the rest is expected to take. */
  announce(seconds: number): void {
    const budget = Math.max(0, this.meter.secondsLeft + this.meter.reserveSeconds);
    this.logbook.emit({ type: "time-left", seconds: Math.min(seconds, budget) });
  }

  /** The user's context with a request just long enough to give a speed. */
  glance({ engine, settings }: Candidate): Workload {
    const { workload, hardware } = this.problem;
    // A GPU shows its speed only on a full micro-batch.
    const onDevice = this.placer(engine).deviceNames.length > 0;
    // Threads that outnumber the CPUs can take seconds over each token.
    const crowded = settings.threads > hardware.cpu.usableThreads;
    return {
      promptTokens: Math.min(workload.promptTokens, onDevice ? 512 : 64),
      genTokens: Math.min(workload.genTokens, crowded && !onDevice ? 4 : 16),
      depth: 0,
      ctx: workload.ctx,
    };
  }

  /** Loads a candidate at the real context and times it briefly, as one trial. */
  async tryOut(
    stage: Stage,
    candidate: Candidate,
    against: Settings,
    workload: Workload = this.glance(candidate),
  ): Promise<{ trial: Trial; outcome: ServeOutcome }> {
    const trial = this.logbook.begin(stage, candidate, against);
    const outcome = await this.meter.serve({ candidate, workload });
    if ("failure" in outcome) this.logbook.fail(trial, outcome.failure);
    else {
      this.logbook.update(trial, { status: "ok", pp: outcome.pp, tg: outcome.tg });
      const { instrument } = candidate.engine.traits;
      const timed = { ...candidate, pace: { pp: outcome.pp, tg: outcome.tg } };
      this.#briefRuns.push({ candidate: timed, instrument, workload, runs: [outcome] });
    }
    return { trial, outcome };
  }

  /** The `tryOut` of the baseline or, without one, of the fastest setting that fits. */
  briefRun(baseline: Candidate | null): Arm | null {
    if (baseline) {
      const own = this.#briefRuns.findLast(
        ({ candidate: { engine, settings, automatic } }) =>
          engine === baseline.engine &&
          (baseline.automatic ? automatic : sameSettings(settings, baseline.settings)),
      );
      return own ? { ...own, candidate: baseline } : null;
    }
    const fitting = this.#briefRuns.filter(({ candidate: { engine, settings } }) =>
      this.placer(engine).fits(settings),
    );
    const options = fitting.length > 0 ? fitting : this.#briefRuns;
    return options.toSorted((a, b) => b.candidate.pace.tg - a.candidate.pace.tg)[0] ?? null;
  }
}

export function sameSettings(a: Settings, b: Settings): boolean {
  return changedSettings(a, b).length === 0;
}
