import { roundOf, withPrompts } from "../../../measure/text/prompt.ts";
import { settingsKey } from "../../../engines/compare-settings.ts";
import type {
  Failed,
  Failure,
  Launch,
  Limits,
  Probe,
  ProbeOutcome,
} from "../../../engines/engine.ts";
import { loadTimeoutMs, probeSeconds, timeoutMs, workloadSeconds } from "../../../measure/pace.ts";
import { type TimedRun, Timer } from "../../../measure/timer.ts";
import { proberFor } from "../../../measure/instrument.ts";
import { fingerprint } from "../../../system/store/cache.ts";
import {
  type Candidate,
  type Deployment,
  deploymentId,
  type Problem,
  type SearchControl,
  sameDeployment,
} from "./problem.ts";
import type { TrialLog } from "./trial-log.ts";
import { type PauseWatch, withoutPause } from "../../../system/pauses.ts";
import type { Settings } from "../../../engines/settings.ts";
import { Costs, peakSeconds, type PlannedProbe, type PlannedRun, savesCache } from "./costs.ts";

/** The budget does not allow the next measurement. */
export class OutOfTime extends Error {}

/** `null` in place of that error. */
export async function unlessOutOfTime<T>(work: Promise<T>): Promise<T | null> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof OutOfTime) return null;
    throw error;
  }
}

/** A measurement that the deadline ends is wasted, so a long one is taken to run this much over. */
export const OVERRUN = 1.05;
/** The fewest loads in a whole quick tune that confirms a rival. */
const USUAL_LOADS = 18;
/** Below this, a short budget goes on probes and requests as much as on loads. */
const SLOW_LOAD_SECONDS = 10;
/** The share of the confirmation's time that probes may take, to finish what is under way. */
const RESERVE_GRACE = 0.1;

export type TimingOutcome = TimedRun | Failed;

/**
 * The search's only way to the engines. It keeps one of them loaded at a time, sets timeouts,
 * keeps the budget, and journals each result. The search is a function of its seed and these
 * results, so running it again over the journal resumes it.
 */
export class Runner {
  /** No measurement is begun that is expected to leave less of the budget than this. */
  reserveSeconds = 0;
  engineSeconds = 0;
  readonly budgetSeconds: number;
  readonly costs: Costs;
  readonly #problem: Problem;
  readonly #control: SearchControl;
  readonly #log: TrialLog;
  readonly #signal: AbortSignal;
  #open: (Deployment & { timer: Timer }) | null = null;
  /** The settings that have died once. */
  readonly #died = new Set<string>();
  #step = 0;
  #rounds = 0;
  readonly #probing = { expectedSeconds: 0, seconds: 0 };

  constructor(problem: Problem, control: SearchControl, log: TrialLog) {
    this.#problem = problem;
    this.#control = control;
    this.#log = log;
    this.costs = new Costs(problem.model);
    this.budgetSeconds = control.budgetSeconds ?? control.deadline - control.now();
    this.#signal = AbortSignal.any([control.signal ?? [], control.deadlineSignal ?? []].flat());
  }

  get secondsLeft(): number {
    return this.#control.deadline - this.reserveSeconds - this.#control.now();
  }

  /** Loading is slow, and the loads of the usual search would alone outlast the budget. */
  get slowLoads(): boolean {
    const seconds = this.costs.longestLoadSeconds;
    return seconds >= SLOW_LOAD_SECONDS && USUAL_LOADS * seconds > this.budgetSeconds;
  }

  get firstLoadOnly(): boolean {
    return this.#rounds < 2;
  }

  /** What the probes have taken over what they were expected to. */
  get timeOverForecast(): number | null {
    const { expectedSeconds, seconds } = this.#probing;
    return expectedSeconds > 0 ? seconds / expectedSeconds : null;
  }

  /** `on` gives the engine, the model and the pace to expect. */
  async probe(
    on: Candidate,
    planned: readonly PlannedProbe[],
    onOutcome: (probe: PlannedProbe, outcome: ProbeOutcome) => void,
  ): Promise<void> {
    const step = this.#step++;
    const pending = new Map<Probe, { probe: PlannedProbe; key: string }>();
    for (const probe of planned) {
      const key = `${step}-${fingerprint([deploymentId(on), probe])}`;
      const known = this.#control.journal[key] as ProbeOutcome | undefined;
      const limitMs = this.#timeoutMs(on, probeSeconds(probe, on.pace));
      if (known) onOutcome(probe, known);
      else pending.set({ ...probe, timeoutMs: limitMs }, { probe, key });
    }
    if (pending.size === 0) return;
    const probes = [...pending.keys()];
    const expectedSeconds = this.costs.probingCost(on, probes).seconds;
    const before = this.engineSeconds;
    const onEndpoints = !proberFor(on.engine, probes);
    this.#afford(expectedSeconds);
    const work = async (timer: Timer, limits: Limits, watch: PauseWatch): Promise<void> => {
      if (pending.size === 0) return;
      for await (const [timed, outcome] of timer.probe(
        [...pending.keys()],
        this.#problem.workload.ctx,
        limits,
      )) {
        if (watch.paused()) return;
        const entry = pending.get(timed);
        if (!entry) continue;
        if (onEndpoints) this.costs.noteCache(timed.settings, timed.depth);
        // Stored before it is told, so that no kill loses what the user has seen.
        await this.#record(entry.key, outcome);
        onOutcome(entry.probe, outcome);
        pending.delete(timed);
        if (pending.size > 0 && this.#mostSeconds < 0) throw new OutOfTime();
      }
    };
    await this.#withoutPause((watch) =>
      this.#use(on, (timer, limits) => work(timer, limits, watch), this.#mostSeconds),
    );
    this.#probing.expectedSeconds += expectedSeconds;
    this.#probing.seconds += this.engineSeconds - before;
  }

  async time(run: PlannedRun): Promise<TimingOutcome> {
    const [outcome] = await this.timeRound([run]);
    return outcome as TimingOutcome;
  }

  /**
   * A fresh process for each, stopping at the first failure. A round is journaled whole, since a
   * pair with an interruption in its middle is no pair.
   */
  async timeRound(runs: readonly PlannedRun[]): Promise<TimingOutcome[]> {
    const requests = runs.map(({ candidate, ...run }) => [
      deploymentId(candidate),
      this.launch(candidate),
      run,
    ]);
    const key = `${this.#step++}-${fingerprint(requests)}`;
    let outcomes = this.#control.journal[key] as TimingOutcome[] | undefined;
    if (!outcomes) {
      // An engine that has not been timed has only a worst case, which is no reason to give up.
      this.#afford(
        this.costs.runSeconds(
          runs.filter(({ candidate }) => this.costs.loadSeconds(candidate) > 0),
        ),
      );
      outcomes = await this.#withoutPause((watch) => this.#timeInTurn(runs, watch));
      await this.#record(key, outcomes);
    }
    this.#rounds++;
    for (const [index, { candidate }] of runs.entries()) {
      const outcome = outcomes[index];
      if (outcome && "loadSeconds" in outcome) this.costs.noteLoad(candidate, outcome.loadSeconds);
    }
    return outcomes;
  }

  launch({ settings, automatic, implied }: Candidate): Launch {
    const { workload, marginBytes } = this.#problem;
    return { settings, automatic, implied, ctx: workload.ctx, marginBytes };
  }

  async release(): Promise<void> {
    await this.#open?.timer.release();
    this.#open = null;
    this.costs.forgetCaches();
  }

  async #timeInTurn(runs: readonly PlannedRun[], watch: PauseWatch): Promise<TimingOutcome[]> {
    const outcomes: TimingOutcome[] = [];
    for (const run of runs) {
      const outcome = await this.#time(run);
      outcomes.push(outcome);
      if ("failure" in outcome || watch.paused()) break;
      if (savesCache(run)) this.costs.noteCache(run.candidate.settings, run.workload.depth);
    }
    return outcomes;
  }

  #withoutPause<T>(work: (watch: PauseWatch) => Promise<T>): Promise<T> {
    const message = "Measuring again after a pause";
    const onPause = (): void => this.#log.emit({ type: "status", message });
    return withoutPause(work, { watch: this.#control.watchPauses, onPause });
  }

  /** One death may be chance, and believing it could cost the whole gain. */
  #retries({ kind, killed, message }: Failure, settings: Settings): boolean {
    const key = settingsKey(settings);
    if ((kind !== "crash" && !killed) || this.#died.has(key)) return false;
    this.#died.add(key);
    this.#log.warn("engine-died", `The engine died, and that setting was tried again. ${message}`);
    return true;
  }

  #time({ candidate, round, ...run }: PlannedRun): Promise<TimingOutcome> {
    const {
      texts,
      workload: { text },
    } = this.#problem;
    const prompts = texts && (round === undefined ? texts.search : roundOf(texts, round));
    const longest = withPrompts(run.workload, prompts ?? []);
    const timeoutMs = this.#timeoutMs(
      candidate,
      2 * workloadSeconds(longest, candidate.pace) + peakSeconds(run, candidate),
    );
    const later =
      texts && text?.path !== undefined && this.#rounds === 0
        ? { prompts: [...new Set([...texts.search, ...texts.rounds.flat()])], text }
        : undefined;
    const request = { ...run, prompts, later, launch: this.launch(candidate), timeoutMs };
    // A drafter may be far slower than the pace that it was costed at.
    const mostSeconds = run.workload.text ? this.#mostSeconds : Infinity;
    return this.#use(candidate, (timer, limits) => timer.time(request, limits), mostSeconds);
  }

  /** Work that proves slower than expected must not spend the confirmation's time. */
  get #mostSeconds(): number {
    return this.reserveSeconds > 0
      ? this.secondsLeft + RESERVE_GRACE * this.reserveSeconds
      : Infinity;
  }

  async #use<T>(
    on: Deployment,
    work: (timer: Timer, limits: Limits) => Promise<T>,
    mostSeconds = Infinity,
  ): Promise<T> {
    const { now, signal, deadlineSignal, timeoutSeconds } = this.#control;
    const { engine, model } = on;
    const started = now();
    const cutOff =
      mostSeconds < Infinity
        ? AbortSignal.timeout(Math.max(0, Math.ceil(1000 * mostSeconds)))
        : null;
    try {
      this.#signal.throwIfAborted();
      if (this.#open && !sameDeployment(this.#open, on)) await this.release();
      this.#open ??= {
        engine,
        model,
        timer: new Timer(engine, model, { retries: (...failed) => this.#retries(...failed) }),
      };
      const loadMs = loadTimeoutMs(model, timeoutSeconds, this.costs.loadSeconds(on) || null);
      return await work(this.#open.timer, {
        loadTimeoutMs: loadMs,
        signal: AbortSignal.any([this.#signal, cutOff ?? []].flat()),
      });
    } catch (error) {
      if (!(deadlineSignal?.aborted || cutOff?.aborted) || signal?.aborted) throw error;
      throw new OutOfTime();
    } finally {
      this.engineSeconds += now() - started;
    }
  }

  #timeoutMs({ engine }: Deployment, expectedSeconds: number): number {
    const { timeoutSeconds } = this.#control;
    if (timeoutSeconds) return timeoutSeconds * 1000;
    return timeoutMs(expectedSeconds, (engine.facts.devices?.length ?? 1) > 0);
  }

  #afford(seconds: number): void {
    const slow = this.costs.longestLoadSeconds >= SLOW_LOAD_SECONDS;
    if ((slow ? OVERRUN : 1) * seconds > this.secondsLeft) throw new OutOfTime();
  }

  async #record(key: string, result: unknown): Promise<void> {
    this.#control.journal[key] = result;
    await this.#control.checkpoint?.(this.#log.trials);
  }
}
