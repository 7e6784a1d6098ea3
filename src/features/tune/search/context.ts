import type { Measured } from "../../../measure/text/timed-requests.ts";
import { sameSettings } from "../../../engines/compare-settings.ts";
import type { Engine, Workload } from "../../../engines/engine.ts";
import type { Settings } from "../../../engines/settings.ts";
import { type Objective, requestTime, weightedSpeed } from "../../../measure/objective.ts";
import type { TimedRun } from "../../../measure/timer.ts";
import { timingInstrument } from "../../../measure/instrument.ts";
import { type Random, seededRandom } from "../../../system/random.ts";
import type { DraftingForecast, Trial } from "../record.ts";
import { CacheLosses } from "./cache-losses.ts";
import { withPins } from "./pins.ts";
import { Placer } from "./placement/placer.ts";
import {
  type Candidate,
  type Deployment,
  type Problem,
  type SearchControl,
  sameDeployment,
  withPace,
} from "./problem.ts";
import { Noise } from "./race/noise.ts";
import { Runner, type TimingOutcome } from "./runner.ts";
import type { Start } from "./start.ts";
import { TrialLog } from "./trial-log.ts";

/** A candidate and its runs, each from a fresh process. */
export interface Arm {
  candidate: Candidate;
  instrument: string;
  /** What each run timed: the user's workload, or the start of each of its phases. */
  workload: Workload;
  runs: TimedRun[];
}

/** What every step of one search shares. */
export class SearchContext {
  readonly problem: Problem;
  readonly log: TrialLog;
  readonly runner: Runner;
  readonly losses: CacheLosses;
  readonly random: Random;
  readonly noise: Noise = new Noise();
  /**
   * What drafting would gain, where the engine cannot run it. node-llama-cpp accepts at most one
   * token of each draft, so the embedded engine has only this.
   */
  forecast: DraftingForecast | null = null;
  /** In a race of engines: the searches still to come, and the part of the budget that is kept for them. */
  laterSearches: { count: number; seconds: number } = { count: 0, seconds: 0 };
  /** What the other searches of that race bring to the confirmation, or are expected to. */
  otherFinalists: readonly Candidate[] = [];
  /** Each engine's first load, which a race of engines makes before any search. */
  readonly starts: Map<Engine, Promise<Start>> = new Map();
  readonly #placers: Placer[] = [];
  readonly #briefRuns: Arm[] = [];

  constructor(problem: Problem, control: SearchControl) {
    this.problem = { ...problem };
    this.log = new TrialLog(control.onEvent);
    this.runner = new Runner(this.problem, control, this.log);
    this.losses = new CacheLosses(this, control);
    this.random = seededRandom(problem.seed);
  }

  get objective(): Objective {
    const { weights, workload } = this.problem;
    if (workload.task) return weightedSpeed({ pp: 1, tg: 0 });
    return weights ? weightedSpeed(weights) : requestTime(workload);
  }

  cost(measured: Measured): number {
    return this.objective.cost(measured);
  }

  /** A text's lengths are settled only as the search learns the speed, and sees replies. */
  resize(workload: Workload): void {
    this.problem.workload = workload;
  }

  placer(deployment: Deployment): Placer {
    const known = this.#placers.find((placer) => sameDeployment(placer, deployment));
    if (known) return known;
    const placer = new Placer(this.problem, deployment);
    this.#placers.push(placer);
    return placer;
  }

  defaults({ engine, model }: Deployment): Settings {
    return withPins(engine.defaults(model), this.problem.pins);
  }

  /** Tells the listener how long the rest is expected to take. */
  announce(seconds: number): void {
    const budget = Math.max(0, this.runner.secondsLeft + this.runner.reserveSeconds);
    this.log.emit({ type: "time-left", seconds: Math.min(seconds, budget) });
  }

  /** The user's context with a request just long enough to give a speed. */
  briefWorkload(candidate: Candidate): Workload {
    const { workload, hardware } = this.problem;
    // A GPU shows its speed only on a full micro-batch.
    const onDevice = this.placer(candidate).deviceNames.length > 0;
    // Threads that outnumber the CPUs can take seconds over each token.
    const oversubscribed = candidate.settings.threads > hardware.cpu.usableThreads;
    return {
      promptTokens: Math.min(workload.promptTokens, onDevice ? 512 : 64),
      genTokens: Math.min(workload.genTokens, oversubscribed && !onDevice ? 4 : 16),
      depth: 0,
      ctx: workload.ctx,
    };
  }

  /** Loads a candidate at the real context and times it briefly, as one trial. */
  async briefTrial(
    stage: string,
    candidate: Candidate,
    against: Settings,
    workload: Workload = this.briefWorkload(candidate),
  ): Promise<{ trial: Trial; outcome: TimingOutcome }> {
    const trial = this.log.begin(stage, candidate, against, workload.depth);
    const outcome = await this.runner.time({ candidate, workload });
    if ("failure" in outcome) this.log.fail(trial, outcome.failure);
    else {
      const timed = withPace(candidate, outcome);
      this.log.update(trial, { status: "ok", ...timed.pace });
      const instrument = timingInstrument(candidate.engine, candidate.settings);
      this.#briefRuns.push({ candidate: timed, instrument, workload, runs: [outcome] });
    }
    return { trial, outcome };
  }

  /** The `briefTrial` of the baseline or, without one, of the fastest setting that fits. */
  briefRun(
    baseline: Candidate | null,
    engines: readonly Engine[] = this.problem.engines,
  ): Arm | null {
    if (baseline) {
      const own = this.#briefRuns.findLast(
        ({ candidate }) =>
          sameDeployment(candidate, baseline) &&
          (baseline.automatic
            ? candidate.automatic
            : sameSettings(candidate.settings, baseline.settings)),
      );
      return own ? { ...own, candidate: baseline } : null;
    }
    const runs = this.#briefRuns.filter(({ candidate }) => engines.includes(candidate.engine));
    const fitting = runs.filter(({ candidate }) => this.placer(candidate).fits(candidate.settings));
    const options = fitting.length > 0 ? fitting : runs;
    return options.toSorted((a, b) => b.candidate.pace.tg - a.candidate.pace.tg)[0] ?? null;
  }
}
