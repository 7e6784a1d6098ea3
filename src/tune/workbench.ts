import type { Engine, ServeOutcome, Workload } from "../engines/engine.ts";
import { changedSettings, type Settings } from "../engines/settings.ts";
import { type Random, seededRandom } from "../stats/random.ts";
import { Logbook } from "./logbook.ts";
import { Meter } from "./meter.ts";
import { Noise } from "./noise.ts";
import { Placer } from "./placer.ts";
import type { Candidate, Problem, SearchControl, Stage, Trial } from "./problem.ts";

/** What every step of one search shares. */
export class Workbench {
  readonly problem: Problem;
  readonly logbook: Logbook;
  readonly meter: Meter;
  readonly random: Random;
  readonly noise: Noise = new Noise();
  readonly #placers = new Map<Engine, Placer>();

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

  /** The user's context with a request just long enough to give a speed. */
  glance(engine: Engine): Workload {
    const { promptTokens, genTokens, ctx } = this.problem.workload;
    // A GPU shows its speed only on a full micro-batch.
    const longest = this.placer(engine).deviceNames.length > 0 ? 512 : 64;
    return {
      promptTokens: Math.min(promptTokens, longest),
      genTokens: Math.min(genTokens, 16),
      depth: 0,
      ctx,
    };
  }

  /** Loads a candidate at the real context and times it briefly, as one trial. */
  async tryOut(
    stage: Stage,
    candidate: Candidate,
    against: Settings,
    workload: Workload = this.glance(candidate.engine),
  ): Promise<{ trial: Trial; outcome: ServeOutcome }> {
    const trial = this.logbook.begin(
      stage,
      candidate,
      changedSettings(against, candidate.settings),
    );
    const outcome = await this.meter.serve(candidate, { workload });
    if ("failure" in outcome) this.logbook.fail(trial, outcome.failure);
    else this.logbook.update(trial, { status: "ok", pp: outcome.pp, tg: outcome.tg });
    return { trial, outcome };
  }
}

export function sameSettings(a: Settings, b: Settings): boolean {
  return changedSettings(a, b).length === 0;
}
