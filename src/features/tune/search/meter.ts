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
} from "../../../engines/engine.ts";
import { fingerprint } from "../../../system/store/cache.ts";
import { loadTimeoutMs, probeSeconds, timeoutMs, workloadSeconds } from "./cost.ts";
import { byLoad } from "./loads.ts";
import type { Logbook } from "./logbook.ts";
import type { Candidate, Journal, Problem, SearchControl } from "./problem.ts";
import { SavedFills } from "./saved-fills.ts";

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

/** A measurement that the deadline ends is wasted, so a dear one is taken to run this much over. */
export const OVERRUN = 1.05;
/** The fewest loads in a whole quick tune that confirms a rival. */
const USUAL_LOADS = 18;
/** Below this, a short budget goes on probes and requests as much as on loads. */
const DEAR_LOAD_SECONDS = 10;
/** Warming up and ending a server. */
const SERVER_SECONDS = 0.3;

export type PlannedProbe = Omit<Probe, "timeoutMs">;

export interface Serving {
  candidate: Candidate;
  workload: Workload;
  withoutServer?: boolean;
  /** See `ServeRequest`. On by default. */
  checkMemory?: boolean;
}

function inServer({ candidate, withoutServer }: Serving): boolean {
  return candidate.engine.traits.instrument === "llama-server" && !withoutServer;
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
  readonly budgetSeconds: number;
  /** The served rounds so far, as the journal holds them. */
  readonly used: Journal = {};
  readonly #problem: Problem;
  readonly #control: SearchControl;
  readonly #logbook: Logbook;
  readonly #signal: AbortSignal;
  readonly #loadSeconds = new Map<Engine, number>();
  #open: { engine: Engine; session: Session } | null = null;
  #fills: SavedFills;
  #step = 0;
  readonly #probing = { expectedSeconds: 0, seconds: 0 };

  constructor(problem: Problem, control: SearchControl, logbook: Logbook) {
    this.#problem = problem;
    this.#control = control;
    this.#logbook = logbook;
    this.#fills = new SavedFills(problem.model);
    this.budgetSeconds = control.deadline - control.now();
    this.#signal = AbortSignal.any([control.signal ?? [], control.deadlineSignal ?? []].flat());
  }

  get secondsLeft(): number {
    return this.#control.deadline - this.reserveSeconds - this.#control.now();
  }

  /** Loads are dear, and those of the usual search would alone outlast the budget. */
  get lean(): boolean {
    const seconds = this.#longestLoadSeconds;
    return seconds >= DEAR_LOAD_SECONDS && USUAL_LOADS * seconds > this.budgetSeconds;
  }

  get firstLoadOnly(): boolean {
    return Object.keys(this.used).length < 2;
  }

  /** What the probes have taken over what they were expected to. */
  get timeOverForecast(): number | null {
    const { expectedSeconds, seconds } = this.#probing;
    return expectedSeconds > 0 ? seconds / expectedSeconds : null;
  }

  loadSeconds(engine: Engine): number {
    return this.#loadSeconds.get(engine) ?? 0;
  }

  /** What a fresh process for each in turn is expected to take, warm-ups included. */
  serveSeconds(servings: readonly Serving[]): number {
    const fills = new SavedFills(this.#problem.model, this.#fills);
    // Turning to another engine ends the session, and with it what was saved.
    const oneEngine = new Set(servings.map(({ candidate }) => candidate.engine)).size === 1;
    const each = servings.map((serving) => {
      const { candidate, workload } = serving;
      const { engine, settings, pace } = candidate;
      const restored = oneEngine && inServer(serving) && fills.restore(settings, workload.depth);
      const fill = typeof restored === "number" ? restored : workload.depth / pace.pp;
      const work = fill + workloadSeconds({ ...workload, depth: 0 }, pace);
      return this.loadSeconds(engine) + SERVER_SECONDS + 1.1 * work;
    });
    return sum(each);
  }

  measureSeconds(engine: Engine, probes: readonly PlannedProbe[], pace: Speeds): number {
    const loads = byLoad(
      engine,
      probes.map((probe) => ({ ...probe, timeoutMs: Infinity })),
    );
    if (!engine.traits.screensInServer) {
      const kept = engine.traits.instrument === "embedded" && loads.length > 0 ? 1 : 0;
      const timed = sum(probes.map((probe) => probeSeconds(probe, pace)));
      return (loads.length - kept) * this.loadSeconds(engine) + timed;
    }
    const fills = new SavedFills(this.#problem.model, this.#fills);
    const starts = loads.map((load) => {
      const { settings, depth } = load[0] as Probe;
      const fill = fills.restore(settings, depth) ?? depth / pace.pp;
      return this.loadSeconds(engine) + SERVER_SECONDS + fill;
    });
    const timed = probes.map((probe) => probeSeconds({ ...probe, depth: 0, warmUp: false }, pace));
    return sum(starts) + sum(timed);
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
    const expectedSeconds = this.measureSeconds(engine, probes, pace);
    const before = this.engineSeconds;
    this.#afford(expectedSeconds);
    await this.#use(engine, async (session, limits) => {
      for await (const [timed, outcome] of session.measure(probes, limits)) {
        const entry = pending.get(timed);
        if (!entry) continue;
        if (engine.traits.screensInServer) this.#fills.restore(timed.settings, timed.depth);
        // Stored before it is told, so that no kill loses what the user has seen.
        await this.#record(entry.key, outcome);
        onOutcome(entry.probe, outcome);
      }
    });
    this.#probing.expectedSeconds += expectedSeconds;
    this.#probing.seconds += this.engineSeconds - before;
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
      this.#afford(this.serveSeconds(timed));
      outcomes = [];
      for (const serving of servings) {
        const outcome = await this.#serve(serving);
        outcomes.push(outcome);
        if ("failure" in outcome) break;
        const { candidate, workload } = serving;
        if (inServer(serving)) this.#fills.restore(candidate.settings, workload.depth);
      }
      await this.#record(key, outcomes);
    }
    this.used[key] = outcomes;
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
    this.#fills = new SavedFills(this.#problem.model);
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

  get #longestLoadSeconds(): number {
    return Math.max(0, ...this.#loadSeconds.values());
  }

  #afford(seconds: number): void {
    const dear = this.#longestLoadSeconds >= DEAR_LOAD_SECONDS;
    if ((dear ? OVERRUN : 1) * seconds > this.secondsLeft) throw new OutOfTime();
  }

  async #record(key: string, result: unknown): Promise<void> {
    this.#control.journal[key] = result;
    await this.#control.checkpoint?.(this.#logbook.trials);
  }
}
