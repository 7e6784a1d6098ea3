import type { Warning } from "../../system/events.ts";
import { wholePercent } from "../../system/wording.ts";
import {
  DEFAULT_MARGIN_BYTES,
  type Engine,
  type Failure,
  type Limits,
  requestSeconds,
  type Session,
  type Speeds,
  type Workload,
} from "../../engines/engine.ts";
import { medianSpeeds, sampleWorkload } from "../../engines/probes.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import type { Model } from "../../model/model.ts";
import type { BenchResult } from "./record.ts";
import { comparePairs } from "../../measure/stats/comparison.ts";
import { outliers, spread, summarise } from "../../measure/stats/summary.ts";
import { loadTimeoutMs, slowestPace, timeoutMs, workloadSeconds } from "../tune/search/cost.ts";
import type { RooflineOf } from "../../measure/rooflines.ts";

/** Samples that range over more than this share of their median are too loose to act on. */
const NOISY_SPREAD = 0.15;

export interface Method {
  model: Model;
  workload: Workload;
  timeoutSeconds: number | undefined;
  signal: AbortSignal | undefined;
}

/** One engine's part in a benchmark. Each sample comes from a process of its own. */
export class Lane {
  readonly engine: Engine;
  readonly runs: Speeds[] = [];
  failure: Failure | null = null;
  #roofline: Roofline | null = null;
  readonly #settings: Settings;
  readonly #method: Method;

  constructor(engine: Engine, settings: Settings, method: Method) {
    this.engine = engine;
    this.#settings = settings;
    this.#method = method;
  }

  /** Loads at the workload's whole context, which a sample never allocates. */
  async checkContext(): Promise<void> {
    const { ctx } = this.#method.workload;
    const request = {
      launch: {
        settings: this.#settings,
        automatic: false,
        ctx,
        marginBytes: DEFAULT_MARGIN_BYTES,
      },
      workload: { promptTokens: 2, genTokens: 2, depth: 0, ctx },
      withoutServer: false,
      checkMemory: true,
      timeoutMs: this.#timeoutMs(),
    };
    await this.#inSession((session, limits) => session.serve(request, limits));
  }

  async sample(): Promise<void> {
    const { workload } = this.#method;
    const method = { settings: this.#settings, workload, repeats: 1, timeoutMs: this.#timeoutMs() };
    const sampled = await this.#inSession((s, limits) => sampleWorkload(s, method, limits));
    if (sampled) this.runs.push(medianSpeeds(sampled));
  }

  /** Call it after the last sample. */
  async findRoofline(rooflineOf: RooflineOf): Promise<void> {
    const { settings, tg } = this.result(this);
    if (tg) this.#roofline = await rooflineOf(this.engine, { settings, tg }, this.#method.workload);
  }

  result(first: Lane): BenchResult {
    const phase = (name: keyof Speeds): BenchResult["pp"] =>
      this.runs.length > 0 ? summarise(this.#samples(name), true) : null;
    const pairs = this === first ? 0 : Math.min(this.runs.length, first.runs.length);
    const seconds = ({ runs }: Lane): number[] =>
      runs.slice(0, pairs).map((run) => requestSeconds(run, this.#method.workload));
    return {
      engine: this.engine.facts.id,
      settings: this.#settings,
      measuredBy: this.engine.facts.kind === "embedded" ? "embedded" : "llama-bench",
      pp: phase("pp"),
      tg: phase("tg"),
      comparison: pairs > 0 ? comparePairs(seconds(first), seconds(this)) : null,
      failure: this.failure,
      ...(this.#roofline && { roofline: this.#roofline }),
    };
  }

  /** `where` names the engine, when there are several. */
  warnings(where: string): Warning[] {
    if (this.runs.length === 0) return [];
    return (["pp", "tg"] as const).flatMap((name) => {
      const samples = this.#samples(name);
      const what = `${name === "pp" ? "Prompt" : "Generation"} speed${where}`;
      const odd = outliers(samples).map((sample) => sample.toFixed(1));
      if (odd.length > 0) {
        const message = `${what} has outliers (${odd.join(", ")} tokens/s). Something else may have run; measure again, or with more --runs.`;
        return { id: "outliers", message };
      }
      const message = `${what} ranges over ${wholePercent(spread(samples))} of its median. Use more --runs.`;
      return spread(samples) > NOISY_SPREAD ? { id: "noisy", message } : [];
    });
  }

  #samples(name: keyof Speeds): number[] {
    return this.runs.map((run) => run[name]);
  }

  async #inSession<T extends object>(
    work: (session: Session, limits: Limits) => Promise<T | { failure: Failure }>,
  ): Promise<T | null> {
    if (this.failure) return null;
    const { model, timeoutSeconds, signal } = this.#method;
    const loadMs = timeoutSeconds ? timeoutSeconds * 1000 : loadTimeoutMs(model, null);
    const session = this.engine.open(model);
    try {
      const outcome = await work(session, { loadTimeoutMs: loadMs, signal });
      if (!("failure" in outcome)) return outcome;
      this.failure = outcome.failure;
      return null;
    } finally {
      await session.release();
    }
  }

  #timeoutMs(): number {
    const { model, workload, timeoutSeconds } = this.#method;
    if (timeoutSeconds) return timeoutSeconds * 1000;
    const pace = this.runs[0] ?? slowestPace(model);
    return timeoutMs(2 * workloadSeconds(workload, pace), true);
  }
}
