import { sum } from "simple-statistics";
import type {
  Engine,
  Launch,
  Limits,
  Probe,
  ProbeOutcome,
  ServeOutcome,
  Session,
  Speeds,
  Workload,
} from "../engines/engine.ts";
import { SETTING_NAMES, SETTINGS } from "../engines/settings.ts";
import { fingerprint } from "../store/cache.ts";
import { loadTimeoutMs, probeSeconds, timeoutMs, workloadSeconds } from "./cost.ts";
import type { Logbook } from "./logbook.ts";
import type { Candidate, Problem, SearchControl } from "./problem.ts";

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

const RELOADING = SETTING_NAMES.filter((name) => SETTINGS[name].reloads);

export type PlannedProbe = Omit<Probe, "timeoutMs">;

export interface Serving {
  candidate: Candidate;
  workload: Workload;
  withoutServer?: boolean;
  /** See `ServeRequest`. On by default. */
  checkMemory?: boolean;
}

/**
 * The search's only way to the engines. It keeps one of them loaded at a time, sets timeouts,
 * keeps the budget, and journals each result. The search is a function of its seed and these
 * results, so running it again over the journal resumes it.
 */
export class Meter {
  /** No measurement is begun that is expected to leave less of the budget than this. */
  reserveSeconds = 0;
  engineSeconds = 0;
  readonly #problem: Problem;
  readonly #control: SearchControl;
  readonly #logbook: Logbook;
  readonly #signal: AbortSignal;
  readonly #loadSeconds = new Map<Engine, number>();
  #open: { engine: Engine; session: Session } | null = null;
  #step = 0;

  constructor(problem: Problem, control: SearchControl, logbook: Logbook) {
    this.#problem = problem;
    this.#control = control;
    this.#logbook = logbook;
    this.#signal = AbortSignal.any([control.signal ?? [], control.deadlineSignal ?? []].flat());
  }

  get secondsLeft(): number {
    return this.#control.deadline - this.reserveSeconds - this.#control.now();
  }

  loadSeconds(engine: Engine): number {
    return this.#loadSeconds.get(engine) ?? 0;
  }

  /** What one fresh process is expected to take, warm-up included. */
  serveSeconds({ engine, pace }: Candidate, workload: Workload): number {
    return this.loadSeconds(engine) + 0.3 + 1.1 * workloadSeconds(workload, pace);
  }

  measureSeconds(engine: Engine, probes: readonly PlannedProbe[], pace: Speeds): number {
    const loads = new Set(probes.map(({ settings }) => RELOADING.map((n) => settings[n]).join()));
    const kept = engine.traits.instrument === "embedded" && loads.size > 0 ? 1 : 0;
    const timed = sum(probes.map((probe) => probeSeconds(probe, pace)));
    return (loads.size - kept) * this.loadSeconds(engine) + timed;
  }

  launch({ settings, automatic }: Candidate): Launch {
    const { workload, marginBytes } = this.#problem;
    return { settings, automatic, ctx: workload.ctx, marginBytes };
  }

  async measure(
    engine: Engine,
    planned: readonly PlannedProbe[],
    pace: Speeds,
    onOutcome: (probe: PlannedProbe, outcome: ProbeOutcome) => void,
  ): Promise<void> {
    const step = this.#step++;
    const pending = new Map<Probe, { probe: PlannedProbe; key: string }>();
    for (const probe of planned) {
      const key = `${step}-${fingerprint([engine.facts.id, probe])}`;
      const known = this.#control.journal[key] as ProbeOutcome | undefined;
      const limitMs = this.#timeoutMs(engine, probeSeconds(probe, pace));
      if (known) onOutcome(probe, known);
      else pending.set({ ...probe, timeoutMs: limitMs }, { probe, key });
    }
    if (pending.size === 0) return;
    const probes = [...pending.keys()];
    this.#afford(this.measureSeconds(engine, probes, pace));
    await this.#use(engine, async (session, limits) => {
      for await (const [timed, outcome] of session.measure(probes, limits)) {
        const entry = pending.get(timed);
        if (!entry) continue;
        onOutcome(entry.probe, outcome);
        await this.#record(entry.key, outcome);
      }
    });
  }

  async serve(serving: Serving): Promise<ServeOutcome> {
    const [outcome] = await this.serveRound([serving]);
    return outcome as ServeOutcome;
  }

  /**
   * A fresh process for each, stopping at the first failure. A round is journaled whole, since a
   * pair with an interruption in its middle is no pair.
   */
  async serveRound(servings: readonly Serving[]): Promise<ServeOutcome[]> {
    const requests = servings.map(({ candidate, ...serving }) => [
      candidate.engine.facts.id,
      this.launch(candidate),
      serving,
    ]);
    const key = `${this.#step++}-${fingerprint(requests)}`;
    let outcomes = this.#control.journal[key] as ServeOutcome[] | undefined;
    if (!outcomes) {
      // An engine that has not been timed has only a worst case, which is no reason to give up.
      const timed = servings.filter(({ candidate }) => this.#loadSeconds.has(candidate.engine));
      this.#afford(sum(timed.map((one) => this.serveSeconds(one.candidate, one.workload))));
      outcomes = [];
      for (const serving of servings) {
        const outcome = await this.#serve(serving);
        outcomes.push(outcome);
        if ("failure" in outcome) break;
      }
      await this.#record(key, outcomes);
    }
    for (const [index, outcome] of outcomes.entries()) {
      const engine = servings[index]?.candidate.engine;
      if (!engine || "failure" in outcome) continue;
      if (outcome.loadSeconds > 0) this.#loadSeconds.set(engine, outcome.loadSeconds);
    }
    return outcomes;
  }

  async release(): Promise<void> {
    await this.#open?.session.release();
    this.#open = null;
  }

  #serve(serving: Serving): Promise<ServeOutcome> {
    const { candidate, workload, withoutServer = false, checkMemory = true } = serving;
    const limitMs = this.#timeoutMs(
      candidate.engine,
      2 * workloadSeconds(workload, candidate.pace),
    );
    const request = { launch: this.launch(candidate), workload, withoutServer, checkMemory };
    return this.#use(candidate.engine, (session, limits) =>
      session.serve({ ...request, timeoutMs: limitMs }, limits),
    );
  }

  async #use<T>(
    engine: Engine,
    work: (session: Session, limits: Limits) => Promise<T>,
  ): Promise<T> {
    const { now, signal, deadlineSignal, timeoutSeconds } = this.#control;
    const { model } = this.#problem;
    const started = now();
    try {
      this.#signal.throwIfAborted();
      if (this.#open?.engine !== engine) await this.release();
      this.#open ??= { engine, session: engine.open(model) };
      const loadMs = timeoutSeconds
        ? timeoutSeconds * 1000
        : loadTimeoutMs(model, this.#loadSeconds.get(engine) ?? null);
      return await work(this.#open.session, { loadTimeoutMs: loadMs, signal: this.#signal });
    } catch (error) {
      if (!deadlineSignal?.aborted || signal?.aborted) throw error;
      throw new OutOfTime();
    } finally {
      this.engineSeconds += now() - started;
    }
  }

  #timeoutMs(engine: Engine, expectedSeconds: number): number {
    const { timeoutSeconds } = this.#control;
    if (timeoutSeconds) return timeoutSeconds * 1000;
    return timeoutMs(expectedSeconds, (engine.facts.devices?.length ?? 1) > 0);
  }

  #afford(seconds: number): void {
    if (seconds > this.secondsLeft) throw new OutOfTime();
  }

  async #record(key: string, result: unknown): Promise<void> {
    this.#control.journal[key] = result;
    await this.#control.checkpoint?.(this.#logbook.trials);
  }
}
