import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import type {
  Failure,
  Generated,
  GenerateRequest,
  Launch,
  Limits,
  Probe,
  ProbeOutcome,
  ServeOutcome,
  ServeRequest,
  Session,
} from "../engine.ts";
import { promptTooLong } from "../prompt-limit.ts";
import { changedSettings, SETTINGS, type Settings } from "../settings.ts";
import { WorkerClient } from "./worker-client.ts";

type Failed = { failure: Failure };

/** Keeps the model loaded in one worker for as long as only the context changes. */
export class EmbeddedSession implements Session {
  readonly #target: Target;
  readonly #model: Model;
  readonly #prompt: readonly number[] | undefined;
  #worker: WorkerClient | null = null;
  /** What the live worker loaded with; `null` if it chose its own offload. */
  #loaded: Settings | null = null;

  constructor(target: Target, model: Model, prompt?: readonly number[]) {
    this.#prompt = prompt;
    this.#target = target;
    this.#model = model;
  }

  async *measure(probes: readonly Probe[], limits: Limits): AsyncGenerator<[Probe, ProbeOutcome]> {
    const failed = new Map<Settings, Failed>();
    for (const probe of probes) {
      const outcome = failed.get(probe.settings) ?? (await this.#probe(probe, limits));
      if ("failure" in outcome) {
        failed.set(probe.settings, outcome);
        await this.release();
      }
      yield [probe, outcome];
    }
  }

  async serve(
    { launch, workload, timeoutMs }: ServeRequest,
    limits: Limits,
  ): Promise<ServeOutcome> {
    const started = await this.#startFresh(launch, limits);
    if ("failure" in started) return started;
    const { worker, loadSeconds } = started;
    const speeds = await worker.call("serve", { workload }, { timeoutMs, signal: limits.signal });
    if ("failure" in speeds) return this.#fail(speeds);
    const report = worker.report();
    if (report?.devices.length === 0) this.#loaded ??= launch.settings;
    return { ...speeds.value, loadSeconds, report };
  }

  async generate(request: GenerateRequest, limits: Limits): Promise<Generated | Failed> {
    const { launch, onText, ...asked } = request;
    const started = await this.#startFresh(launch, limits);
    if ("failure" in started) return started;
    const { worker, loadSeconds } = started;
    const options = { timeoutMs: Infinity, signal: limits.signal, onText };
    const counted = await worker.call("countTokens", asked, options);
    if ("failure" in counted) return this.#fail(counted);
    const refusal = promptTooLong(counted.value.tokens, asked.maxTokens, launch.ctx);
    if (refusal) throw refusal;
    const generated = await worker.call("generate", asked, options);
    return "failure" in generated ? this.#fail(generated) : { ...generated.value, loadSeconds };
  }

  async release(): Promise<void> {
    await this.#worker?.stop();
    this.#worker = null;
    this.#loaded = null;
  }

  async #probe(probe: Probe, limits: Limits): Promise<ProbeOutcome> {
    const { settings, timeoutMs } = probe;
    const kept =
      this.#worker?.running &&
      this.#loaded &&
      !changedSettings(this.#loaded, settings).some((name) => SETTINGS[name].reloads);
    const launch = { settings, automatic: false, ctx: probe.depth + probe.tokens, marginBytes: 0 };
    const worker = (kept && this.#worker) || (await this.#load(launch, limits));
    if ("failure" in worker) return worker;
    const result = await worker.call("probe", { probe }, { timeoutMs, signal: limits.signal });
    return "failure" in result ? result : result.value;
  }

  async #startFresh(
    launch: Launch,
    limits: Limits,
  ): Promise<{ worker: WorkerClient; loadSeconds: number } | Failed> {
    const startedMs = performance.now();
    const worker = await this.#load(launch, limits);
    if ("failure" in worker) return worker;
    const options = { timeoutMs: limits.loadTimeoutMs, signal: limits.signal };
    const context = await worker.call("allocate", { launch }, options);
    if ("failure" in context) return this.#fail(context);
    return { worker, loadSeconds: (performance.now() - startedMs) / 1000 };
  }

  async #load(launch: Launch, limits: Limits): Promise<WorkerClient | Failed> {
    await this.release();
    const worker = new WorkerClient(this.#target);
    this.#worker = worker;
    const { path, vocabulary } = this.#model.summary;
    const options = { timeoutMs: limits.loadTimeoutMs, signal: limits.signal };
    const loaded = await worker.call(
      "load",
      { path, launch, vocabulary, prompt: this.#prompt },
      options,
    );
    if ("failure" in loaded) return this.#fail(loaded);
    this.#loaded = launch.automatic ? null : launch.settings;
    return worker;
  }

  async #fail(failed: Failed): Promise<Failed> {
    await this.release();
    return failed;
  }
}
