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
import { samplesOfRuns, type Timer, withTimer, workloadProbes } from "../../measure/timer.ts";
import { probeInstrument } from "../../measure/instrument.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import type { Model } from "../../model/model.ts";
import type { BenchResult } from "./record.ts";
import { comparePairs } from "../../measure/stats/comparison.ts";
import type { RooflineOf } from "../../measure/rooflines.ts";
import type { Prompt } from "../../measure/text/prompt.ts";
import { asMeasured, atEqualCounts, type Measured } from "../../measure/text/timed-requests.ts";
import type { Load } from "../../engines/schema.ts";
import { isConcurrent, type Served } from "../../measure/load/served.ts";
import { isSound, loadFigures, loadWarnings } from "../../measure/load/summary.ts";
import { textName, usersName } from "../../runs/text-name.ts";
import { loadOf } from "./load.ts";
import { checkpointOf } from "../../measure/rounds.ts";
import { withoutPause } from "../../system/pauses.ts";
import { CLIENT } from "../../engines/client-clock.ts";

/** Samples that range over more than this share of their median are too loose to act on. */
const NOISY_SPREAD = 0.15;

export interface Method {
  model: Model;
  workload: Workload;
  /** What every run answers, for a workload of text. */
  prompts: readonly Prompt[] | undefined;
  /** Every engine that can is timed in its server, since text or some engine's setting needs that. */
  onEndpoint: boolean;
  /** See `TimerOptions`. */
  byClient: boolean;
  timeoutSeconds: number | undefined;
  signal: AbortSignal | undefined;
}

/** One engine's part in a benchmark. Each sample comes from a process of its own. */
export class EngineArm {
  readonly engine: Engine;
  runs: Measured[] = [];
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

  /** Loads at the workload's whole context, which a probe never allocates, and times a few tokens. */
  timeBriefly(lengths: Omit<Workload, "ctx">): Promise<Speeds | null> {
    const { ctx } = this.#method.workload;
    const launch = launchWith(this.#settings, ctx);
    const workload = { ...lengths, ctx };
    const time = (): Promise<Speeds | null> =>
      this.#measure((timer, limits, timeoutMs) =>
        timer.time({ launch, workload, timeoutMs }, limits),
      );
    return withoutPause(time, { onPause: checkpointOf<EngineArm>([this], ["failure"])() });
  }

  async sample(): Promise<void> {
    const { workload, prompts } = this.#method;
    if (workload.text) {
      const launch = launchWith(this.#settings, workload.ctx);
      const run = await this.#measure((timer, limits, timeoutMs) =>
        timer.time({ launch, workload, prompts, timeoutMs }, limits),
      );
      if (run) this.runs.push(run);
      return;
    }
    const samples = await this.#measure((timer, limits, timeoutMs) => {
      const probes = this.#probes.map((probe) => ({ ...probe, timeoutMs }));
      return timer.sample(probes, this.#method.workload.ctx, limits);
    });
    if (samples) this.runs.push({ pp: median(samples.pp), tg: median(samples.tg) });
  }

  /** Call it after the last sample. */
  async findRoofline(rooflineOf: RooflineOf, arms: readonly EngineArm[]): Promise<void> {
    const { settings, tg } = this.result(arms);
    const timed = asMeasured(this.#method.workload, this.runs);
    if (tg && !isConcurrent(this.load))
      this.#roofline = await rooflineOf(this.engine, { settings, tg }, timed);
  }

  get model(): Model {
    return this.#method.model;
  }

  get load(): Load | undefined {
    return this.#method.workload.text?.load;
  }

  /** Its runs, with each reply counted as long as the shortest that any of `arms` gave under its load. */
  runsBeside(arms: readonly EngineArm[]): Measured[] {
    const all = [
      ...this.runs,
      ...arms.flatMap(({ runs, load }) => (load === this.load ? runs : [])),
    ];
    return atEqualCounts(all).slice(0, this.runs.length);
  }

  /** Against the first of `arms` that has its model. */
  result(arms: readonly EngineArm[]): BenchResult {
    const first =
      arms.find(({ load, model }) => load === this.load && model === this.model) ?? this;
    const { text } = this.#method.workload;
    const own = this.runsBeside(arms);
    const load = loadOf(own, this.failure ? (text?.requests ?? 0) : 0, this.load);
    const name = text && textName(asMeasured(this.#method.workload, own).text ?? text);
    const figures = this.load && name && loadFigures(this.#served, this.load, name);
    const phase = (name: keyof Speeds): BenchResult["pp"] =>
      own.length > 0 ? summarise(samplesOfRuns(own)[name], true) : null;
    // A request that fails may flatter the others.
    const pairs =
      this === first || [this, first].some((arm) => !arm.isSound)
        ? 0
        : Math.min(this.runs.length, first.runs.length);
    const seconds = (arm: EngineArm): number[] =>
      arm
        .runsBeside(arms)
        .slice(0, pairs)
        .map((run) => requestTime(this.#method.workload).cost(run));
    return {
      engine: this.engine.facts.id,
      settings: this.#settings,
      measuredBy: this.#method.byClient ? CLIENT : probeInstrument(this.engine, this.#probes),
      pp: phase("pp"),
      tg: phase("tg"),
      comparison: pairs > 0 ? comparePairs(seconds(first), seconds(this)) : null,
      ...(load && { load }),
      ...(figures && { figures }),
      failure: this.failure,
      ...(this.#roofline && { roofline: this.#roofline }),
    };
  }

  /** `where` names the engine, when there are several. */
  warnings(where: string): Warning[] {
    if (this.runs.length === 0) return [];
    if (this.load) return loadWarnings(this.#served, `With ${usersName(this.load)}${where}`);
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

  get isSound(): boolean {
    return isSound(this.#served);
  }

  get #served(): Served[] {
    return this.runs.flatMap(({ served }) => served ?? []);
  }

  async #measure<T extends object>(
    work: (timer: Timer, limits: Limits, timeoutMs: number) => Promise<T | Failed>,
  ): Promise<T | null> {
    if (this.failure) return null;
    const { model, workload, byClient, timeoutSeconds, signal } = this.#method;
    const limits = { loadTimeoutMs: loadTimeoutMs(model, timeoutSeconds), signal };
    const timeoutMs = runTimeoutMs(workload, this.runs[0] ?? slowestPace(model), timeoutSeconds);
    const outcome = await withTimer(this.engine, model, (timer) => work(timer, limits, timeoutMs), {
      byClient,
    });
    if (!("failure" in outcome)) return outcome;
    this.failure = outcome.failure;
    return null;
  }
}
