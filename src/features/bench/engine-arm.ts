import { median } from "simple-statistics";
import type { Warning } from "../../system/events.ts";
import { wholePercent } from "../../system/wording.ts";
import {
  type Engine,
  type Failed,
  type Failure,
  launchWith,
  type Limits,
  type Probe,
  type Workload,
} from "../../engines/engine.ts";
import type { Speeds } from "../../measure/driver.ts";
import { requestTime } from "../../measure/objective.ts";
import { loadTimeoutMs, runTimeoutMs, slowestPace } from "../../measure/pace.ts";
import { outliers, spread, summarise } from "../../measure/stats/summary.ts";
import {
  probeInstrument,
  samplesOfRuns,
  type Timer,
  withTimer,
  workloadProbes,
} from "../../measure/timer.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import type { Model } from "../../model/model.ts";
import type { BenchResult } from "./record.ts";
import { comparePairs } from "../../measure/stats/comparison.ts";
import type { RooflineOf } from "../../measure/rooflines.ts";

/** Samples that range over more than this share of their median are too loose to act on. */
const NOISY_SPREAD = 0.15;

export interface Method {
  model: Model;
  workload: Workload;
  /** Every engine that can is timed in its server, since some engine's setting needs that. */
  onEndpoint: boolean;
  timeoutSeconds: number | undefined;
  signal: AbortSignal | undefined;
}

/** One engine's part in a benchmark. Each sample comes from a process of its own. */
export class EngineArm {
  readonly engine: Engine;
  readonly runs: Speeds[] = [];
  failure: Failure | null = null;
  #roofline: Roofline | null = null;
  readonly #settings: Settings;
  readonly #method: Method;
  readonly #probes: Omit<Probe, "timeoutMs">[];

  constructor(engine: Engine, settings: Settings, method: Method) {
    this.engine = engine;
    this.#settings = settings;
    this.#method = method;
    const onEndpoint = method.onEndpoint && engine.serving !== null;
    this.#probes = workloadProbes(settings, method.workload, 1).map((one) => ({
      ...one,
      onEndpoint,
    }));
  }

  /** Loads at the workload's whole context, which a probe never allocates. */
  async checkContext(): Promise<void> {
    const { ctx } = this.#method.workload;
    const launch = launchWith(this.#settings, ctx);
    const workload = { promptTokens: 2, genTokens: 2, depth: 0, ctx };
    await this.#measure((timer, limits, timeoutMs) =>
      timer.time({ launch, workload, timeoutMs }, limits),
    );
  }

  async sample(): Promise<void> {
    const samples = await this.#measure((timer, limits, timeoutMs) => {
      const probes = this.#probes.map((probe) => ({ ...probe, timeoutMs }));
      return timer.sample(probes, this.#method.workload.ctx, limits);
    });
    if (samples) this.runs.push({ pp: median(samples.pp), tg: median(samples.tg) });
  }

  /** Call it after the last sample. */
  async findRoofline(rooflineOf: RooflineOf): Promise<void> {
    const { settings, tg } = this.result(this);
    if (tg) this.#roofline = await rooflineOf(this.engine, { settings, tg }, this.#method.workload);
  }

  result(first: EngineArm): BenchResult {
    const phase = (name: keyof Speeds): BenchResult["pp"] =>
      this.runs.length > 0 ? summarise(samplesOfRuns(this.runs)[name], true) : null;
    const pairs = this === first ? 0 : Math.min(this.runs.length, first.runs.length);
    const seconds = ({ runs }: EngineArm): number[] =>
      runs.slice(0, pairs).map((run) => requestTime(this.#method.workload).cost(run));
    return {
      engine: this.engine.facts.id,
      settings: this.#settings,
      measuredBy: probeInstrument(this.engine, this.#probes),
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
      const samples = samplesOfRuns(this.runs)[name];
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

  async #measure<T extends object>(
    work: (timer: Timer, limits: Limits, timeoutMs: number) => Promise<T | Failed>,
  ): Promise<T | null> {
    if (this.failure) return null;
    const { model, workload, timeoutSeconds, signal } = this.#method;
    const limits = { loadTimeoutMs: loadTimeoutMs(model, timeoutSeconds), signal };
    const timeoutMs = runTimeoutMs(workload, this.runs[0] ?? slowestPace(model), timeoutSeconds);
    const outcome = await withTimer(this.engine, model, (timer) => work(timer, limits, timeoutMs));
    if (!("failure" in outcome)) return outcome;
    this.failure = outcome.failure;
    return null;
  }
}
