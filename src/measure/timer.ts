/** Times one engine on one model, with whichever of the engine's capabilities can do it. */
import { median } from "simple-statistics";
import { groupBySettings, settingsKey } from "../engines/compare-settings.ts";
import type { Endpoint } from "../engines/endpoint.ts";
import {
  type Engine,
  type Failed,
  failure,
  type Failure,
  type Launch,
  launchWith,
  type Limits,
  type LoadReport,
  type Probe,
  type ProbeOutcome,
  type Session,
  type SessionOptions,
  type Workload,
} from "../engines/engine.ts";
import { RequestTokens } from "../engines/request-tokens.ts";
import { PHASES, type Settings } from "../engines/settings.ts";
import type { Model } from "../model/model.ts";
import { conversationsOf, probeConversation, warmUp } from "./conversations.ts";
import { Driver, SPEED_OF, type Speeds, samplesOf, speedsOf } from "./driver.ts";
import { InputError } from "../system/errors.ts";
import { holdPeak } from "./load/play.ts";
import { type Reader, tokenise } from "./text/play.ts";
import type { Prompt } from "./text/prompt.ts";
import { timedByClient } from "../engines/client-clock.ts";
import { proberFor, timingInstrument } from "./instrument.ts";
import { type TextRequest, type TimedText, timeText } from "./time-text.ts";

export interface TimingRequest extends TextRequest {
  launch: Launch;
  /** Prompts of later processes. This one tokenises them, so that a bad one is refused early. */
  later?: { prompts: readonly Prompt[]; text: Reader["text"] } | undefined;
  /** First hold this many requests of this length at once. */
  peak?: { users: number; length: number } | undefined;
  /** Use the prober though there is a server, to match a build that has none. */
  withoutServer?: boolean;
  /** See `TimerOptions`. */
  byClient?: boolean;
  /** A prober allocates the real context only in a load of its own, which `false` saves. */
  checkMemory?: boolean;
  timeoutMs: number;
}

/** One workload, timed in a fresh process. */
export interface TimedRun extends TimedText {
  loadSeconds: number;
  /** `null` when the real context was not allocated. */
  report: LoadReport | null;
}

export type Samples = Record<keyof Speeds, number[]>;

export function samplesOfRuns(runs: readonly Speeds[]): Samples {
  return { pp: runs.map(({ pp }) => pp), tg: runs.map(({ tg }) => tg) };
}

/** One probe of each phase, at the workload's lengths. */
export function workloadProbes(
  settings: Settings,
  { promptTokens, genTokens, depth }: Workload,
  repeats: number,
): Omit<Probe, "timeoutMs">[] {
  return PHASES.map((phase) => {
    const tokens = phase === "prompt" ? promptTokens : genTokens;
    return { settings, phase, tokens, depth, repeats, warmUp: true };
  });
}

export interface TimerOptions extends SessionOptions {
  /** Its endpoints are sent text, and timed by the client, as those of its rivals are. */
  byClient?: boolean;
  /** Whether to try once more before a failure is believed. Default: if the engine was killed. */
  retries?: ((failure: Failure, settings: Settings) => boolean) | undefined;
}

interface Start {
  prefills?: boolean | undefined;
  byClient?: boolean | undefined;
}

export class Timer {
  readonly #engine: Engine;
  readonly #model: Model;
  readonly #options: TimerOptions;
  #session: Session | null = null;

  constructor(engine: Engine, model: Model, options: TimerOptions = {}) {
    this.#engine = engine;
    this.#model = model;
    this.#options = options;
  }

  /** Times the workload in a fresh process, at the real context. */
  async time(request: TimingRequest, limits: Limits): Promise<TimedRun | Failed> {
    const outcome = await this.#time(request, limits);
    return this.#triesAgain(outcome, request.launch.settings)
      ? this.#time(request, limits)
      : outcome;
  }

  #triesAgain(outcome: object | Failed, settings: Settings): boolean {
    const { retries = ({ killed }) => killed === true } = this.#options;
    return "failure" in outcome && retries(outcome.failure, settings);
  }

  async #time(request: TimingRequest, limits: Limits): Promise<TimedRun | Failed> {
    const { launch, workload, timeoutMs } = request;
    const instrument = timingInstrument(this.#engine, launch.settings, request.withoutServer);
    if (instrument !== this.#engine.serving?.instrument) return this.#timeByProbes(request, limits);
    let sentOwnText = false;
    const play = async (endpoint: Endpoint): Promise<TimedRun> => {
      const tokens = this.tokens();
      await warmUp(endpoint, tokens, workload.promptTokens);
      if (request.peak)
        await holdPeak({ endpoint, tokens }, { ...request.peak, batch: launch.settings.batch });
      const [{ text }, { later }] = [workload, request];
      sentOwnText = text?.path !== undefined;
      const measured = text
        ? await timeText(this.#engine, request, { endpoint, model: this.#model, tokens, text })
        : speedsOf(await new Driver(endpoint).play(conversationsOf(workload, tokens)));
      sentOwnText ||= later !== undefined;
      if (later) {
        const reader = { endpoint, model: this.#model, tokens, text: later.text };
        for (const prompt of later.prompts) if (!prompt.standIn) await tokenise(prompt, reader);
      }
      return { ...measured, loadSeconds: endpoint.loadSeconds, report: endpoint.report() };
    };
    const prefills = workload.depth > 0 && !workload.text;
    const how = { byClient: request.byClient };
    const outcome = await this.onEndpoint(launch, { ...limits, timeoutMs, prefills, ...how }, play);
    if (!sentOwnText || !("failure" in outcome) || outcome.failure.kind === "timeout")
      return outcome;
    const message = `The engine failed on your text (${outcome.failure.kind}). Its own words are left out, since they may quote it.`;
    return { failure: { ...outcome.failure, message } };
  }

  /** Starts an endpoint for one piece of work, whose `InputError` is no failure of the engine. */
  async onEndpoint<Result>(
    launch: Launch,
    { timeoutMs, prefills, byClient, ...limits }: Limits & Start & { timeoutMs: number },
    work: (endpoint: Endpoint) => Promise<Result>,
  ): Promise<Result | Failed> {
    const endpoint = await this.#start(launch, limits, { prefills, byClient });
    const refused = (error: unknown): InputError | Promise<never> =>
      error instanceof InputError ? error : Promise.reject(error);
    const check = async (): Promise<void> =>
      this.#engine.checkFiles?.(this.#model, launch.settings);
    if ("failure" in endpoint) return check().then(() => endpoint);
    const done = await endpoint
      .within(timeoutMs, () => work(endpoint).catch(refused))
      .catch((error: unknown) => endpoint.stop().then(() => Promise.reject(error)));
    // On another machine these share one round trip. A changed file must not leave it running.
    const ends = [endpoint.stop(), check()];
    await Promise.allSettled(ends).then(() => Promise.all(ends));
    if ("failure" in done) return done;
    if (done.value instanceof InputError) throw done.value;
    return done.value;
  }

  /** Yields each probe once, as it ends. Those that need endpoints get a context of `ctx`. */
  async *probe(
    probes: readonly Probe[],
    ctx: number,
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    const again: Probe[] = [];
    // One death fails every probe of its process, with the same object.
    const retried = new Map<ProbeOutcome, boolean>();
    for await (const [probe, outcome] of this.#probe(probes, ctx, limits)) {
      if (!retried.has(outcome)) retried.set(outcome, this.#triesAgain(outcome, probe.settings));
      if (retried.get(outcome)) again.push(probe);
      else yield [probe, outcome];
    }
    if (again.length > 0) yield* this.#probe(again, ctx, limits);
  }

  async *#probe(
    probes: readonly Probe[],
    ctx: number,
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    for await (const timed of this.#probeWithInstrument(probes, ctx, limits)) {
      await this.#engine.checkFiles?.(this.#model, timed[0].settings);
      yield timed;
    }
  }

  async *#probeWithInstrument(
    probes: readonly Probe[],
    ctx: number,
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    const session = await this.#open();
    if (session.probe && proberFor(this.#engine, probes))
      return yield* session.probe(probes, limits);
    for (const group of groupBySettings(probes, settingsKey))
      yield* this.#probeEndpoint(group, ctx, limits);
  }

  /** Each phase's samples, or the first failure. */
  sample(probes: readonly Probe[], ctx: number, limits: Limits): Promise<Samples | Failed> {
    return samplesFrom(this.probe(probes, ctx, limits));
  }

  /** The same sequence for each endpoint. */
  tokens(): RequestTokens {
    return new RequestTokens(this.#model.summary.vocabulary);
  }

  /** Ends every process. The timer can be used again. */
  async release(): Promise<void> {
    await this.#session?.release();
  }

  async #open(): Promise<Session> {
    if (this.#engine.prepare) {
      const message = `This command cannot use ${this.#engine.facts.kind}.`;
      throw new InputError(
        "engine-lacks-setting",
        message,
        "Give --engine embedded, or a build of llama.cpp.",
      );
    }
    return (this.#session ??= await this.#engine.open(this.#model, this.#options));
  }

  async #start(launch: Launch, limits: Limits, how: Start): Promise<Endpoint | Failed> {
    const { prefills, byClient = this.#options.byClient } = how;
    const started = await (await this.#open()).start?.(launch, limits, prefills && !byClient);
    if (!started) return failure("engine", `${this.#engine.facts.id} has no server.`);
    return byClient && !("failure" in started) ? timedByClient(started) : started;
  }

  /** One load for these probes of one setting, since an endpoint can change none as it runs. */
  async *#probeEndpoint(
    probes: readonly Probe[],
    ctx: number,
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    const [first] = probes as [Probe];
    const prefills = probes.some(({ depth }) => depth > 0);
    const endpoint = await this.#start(launchWith(first.settings, ctx), limits, { prefills });
    if ("failure" in endpoint) {
      for (const probe of probes) yield [probe, endpoint];
      return;
    }
    const [driver, tokens] = [new Driver(endpoint), this.tokens()];
    const play = async (probe: Probe): Promise<number[]> => {
      if (probe === first) await warmUp(endpoint, tokens, probe.tokens);
      return samplesOf(await driver.play([probeConversation(probe, tokens)]), probe.phase);
    };
    try {
      let failed: Failed | undefined;
      for (const probe of probes) {
        const outcome = failed ?? (await endpoint.within(probe.timeoutMs, () => play(probe)));
        if ("failure" in outcome) failed = outcome;
        yield [probe, "failure" in outcome ? outcome : { samples: outcome.value }];
      }
    } finally {
      await endpoint.stop();
    }
  }

  async #timeByProbes(request: TimingRequest, limits: Limits): Promise<TimedRun | Failed> {
    const { launch, workload, checkMemory = true, timeoutMs } = request;
    const loading = { ...limits, loadTimeoutMs: limits.loadTimeoutMs + timeoutMs };
    const loaded = checkMemory ? await (await this.#open()).allocate?.(launch, loading) : undefined;
    if (loaded && "failure" in loaded) {
      await this.#engine.checkFiles?.(this.#model, launch.settings);
      return loaded;
    }
    const probes = workloadProbes(launch.settings, workload, 1).map((one) => ({
      ...one,
      timeoutMs,
    }));
    const samples = await samplesFrom(this.#probe(probes, launch.ctx, limits));
    if ("failure" in samples) return samples;
    return {
      pp: median(samples.pp),
      tg: median(samples.tg),
      loadSeconds: 0,
      report: null,
      ...loaded,
    };
  }
}

async function samplesFrom(timed: AsyncIterable<[Probe, ProbeOutcome]>): Promise<Samples | Failed> {
  const samples: Samples = { pp: [], tg: [] };
  for await (const [{ phase }, outcome] of timed) {
    if ("failure" in outcome) return outcome;
    samples[SPEED_OF[phase]] = outcome.samples;
  }
  return samples;
}

/** A timer for one piece of work, after which no process of its engine is left. */
export function withTimer<Result>(
  engine: Engine,
  model: Model,
  work: (timer: Timer) => Promise<Result>,
  options?: TimerOptions,
): Promise<Result> {
  const timer = new Timer(engine, model, options);
  return work(timer).finally(() => timer.release());
}
