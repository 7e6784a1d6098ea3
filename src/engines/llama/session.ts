import { WorkError } from "../../system/errors.ts";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import {
  DEFAULT_MARGIN_BYTES,
  type Failure,
  type Generated,
  type GenerateRequest,
  type Launch,
  type Limits,
  type Probe,
  type ProbeOutcome,
  type ServeOutcome,
  type ServeRequest,
  type Session,
} from "../engine.ts";
import { medianSpeeds, sampleWorkload } from "../probes.ts";
import { promptTooLong } from "../prompt-limit.ts";
import { changedSettings } from "../settings.ts";
import { RequestTokens, SAMPLING } from "../timed-request.ts";
import { BenchRunner } from "./bench-runner.ts";
import type { Build } from "./build.ts";
import { FilledCaches } from "./filled-caches.ts";
import { type RunningServer, type ServerStart, startServer, withServer } from "./server-runner.ts";
import { ServerTimer } from "./server-timer.ts";
import { generationSpeed, promptSpeed } from "./server-timings.ts";

type Failed = { failure: Failure };

export interface SessionPlan {
  target: Target;
  build: Build;
  model: Model;
  /** The llama-server command of a trial, short of its address. */
  argv(launch: Launch): string[];
  /** Added to each run of llama-bench. */
  benchArgs: readonly string[];
  /** Screens in llama-server at this context, where llama-bench will not do. */
  screeningCtx: number | null;
  prompt: readonly number[] | undefined;
  /** A saved cache leaves out a draft model's, whose filling would then be timed as generation. */
  hasDraft?: boolean;
}

/** llama-bench screens, and llama-server does the rest. */
export class LlamaSession implements Session {
  readonly #plan: SessionPlan;
  readonly #bench: BenchRunner;
  readonly #caches: FilledCaches;

  constructor(plan: SessionPlan) {
    this.#plan = plan;
    this.#bench = new BenchRunner(plan.target, plan.build, plan.model, plan.benchArgs);
    this.#caches = new FilledCaches(plan.target, plan.model);
  }

  measure(probes: readonly Probe[], limits: Limits): AsyncGenerator<[Probe, ProbeOutcome]> {
    const ctx = this.#plan.screeningCtx;
    return ctx === null
      ? this.#bench.measure(probes, limits)
      : this.#measureInServer(probes, ctx, limits);
  }

  async serve(request: ServeRequest, limits: Limits): Promise<ServeOutcome> {
    if (!this.#plan.build.facts.server || request.withoutServer)
      return this.#serveWithBench(request, limits);
    const { launch, workload, timeoutMs } = request;
    const { start, timerOf } = await this.#prepare(launch, workload.depth > 0, limits);
    return withServer(start, timeoutMs, async (server) => {
      const { report } = server;
      const timer = await timerOf(server, workload.promptTokens);
      return { ...(await timer.request(workload)), report };
    });
  }

  async generate(request: GenerateRequest, limits: Limits): Promise<Generated | Failed> {
    const { prompt, maxTokens, temperature, seed, launch } = request;
    const result = await withServer(this.#start(launch, limits), Infinity, async ({ client }) => {
      const refusal = promptTooLong((await client.tokenize(prompt)).length, maxTokens, launch.ctx);
      if (refusal) return { refusal };
      const sampling = { top_k: SAMPLING.topK, top_p: SAMPLING.topP, min_p: 0, repeat_penalty: 1 };
      const body = { prompt, n_predict: maxTokens, temperature, seed, ...sampling };
      const timings = await client.stream(body, request.onText);
      const counts = { promptTokens: timings.prompt_n, genTokens: timings.predicted_n };
      return { ...counts, pp: promptSpeed(timings), tg: generationSpeed(timings) };
    });
    if ("refusal" in result && result.refusal) throw result.refusal;
    return result as Generated | Failed;
  }

  async release(): Promise<void> {
    await Promise.all([this.#bench.release(), this.#caches.release()]);
  }

  /** One load for each setting, since a server can change none as it runs. */
  async *#measureInServer(
    probes: readonly Probe[],
    ctx: number,
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    for (let left = [...probes]; left[0]; ) {
      const { settings } = left[0];
      const group = left.filter((probe) => changedSettings(settings, probe.settings).length === 0);
      left = left.filter((probe) => !group.includes(probe));
      const launch = { settings, automatic: false, ctx, marginBytes: DEFAULT_MARGIN_BYTES };
      const { start, timerOf } = await this.#prepare(
        launch,
        group.some(({ depth }) => depth > 0),
        limits,
      );
      const server = await startServer(start);
      if ("failure" in server) {
        for (const probe of group) yield [probe, server];
        continue;
      }
      try {
        let timer: ServerTimer | undefined;
        let failed: Failed | undefined;
        for (const probe of group) {
          const outcome =
            failed ??
            (await server.within(probe.timeoutMs, async () => {
              timer ??= await timerOf(server, probe.tokens);
              const samples: number[] = [];
              while (samples.length < probe.repeats)
                samples.push(await timer.time(probe.phase, probe.tokens, probe.depth));
              return { samples };
            }));
          if ("failure" in outcome) failed = outcome;
          yield [probe, "failure" in outcome ? outcome : outcome.value];
        }
      } finally {
        await server.stop();
      }
    }
  }

  async #prepare(
    launch: Launch,
    atDepth: boolean,
    limits: Limits,
  ): Promise<{
    start: ServerStart;
    timerOf: (server: RunningServer, promptTokens: number) => Promise<ServerTimer>;
  }> {
    const { build, model, prompt, hasDraft } = this.#plan;
    const start = this.#start(launch, limits);
    const saves = atDepth && !hasDraft && build.server.flags.includes("--slot-save-path");
    const saved = saves ? await this.#caches.for(launch.settings) : null;
    if (saved) start.argv.push("--slot-save-path", saved.folder);
    const timerOf = async (
      { client, report }: RunningServer,
      promptTokens: number,
    ): Promise<ServerTimer> => {
      const timer = new ServerTimer(
        client,
        new RequestTokens(model.summary.vocabulary, prompt),
        saved,
      );
      await timer.warmUp(promptTokens, (report?.devices.length ?? 0) > 0);
      return timer;
    };
    return { start, timerOf };
  }

  #start(launch: Launch, limits: Limits): ServerStart {
    const { target, build } = this.#plan;
    if (build.facts.server)
      return { target, argv: this.#plan.argv(launch), dialect: build.server, limits };
    const fix = "Put llama-server beside it, or use --engine embedded.";
    throw new WorkError("server-missing", `${build.facts.id} alone cannot write text.`, fix);
  }

  async #serveWithBench(request: ServeRequest, limits: Limits): Promise<ServeOutcome> {
    const { launch, workload, checkMemory, timeoutMs } = request;
    const { settings } = launch;
    const probe: Probe = {
      settings,
      phase: "generation",
      tokens: 1,
      depth: 0,
      repeats: 1,
      warmUp: true,
      timeoutMs,
    };
    const startedMs = performance.now();
    const loaded = checkMemory
      ? await this.#bench.allocate(probe, launch.ctx, limits)
      : { report: null };
    if ("failure" in loaded) return loaded;
    const loadSeconds = (performance.now() - startedMs) / 1000;
    const sampled = await sampleWorkload(
      this.#bench,
      { settings, workload, repeats: 1, timeoutMs },
      limits,
    );
    if ("failure" in sampled) return sampled;
    return { ...medianSpeeds(sampled), loadSeconds, report: loaded.report };
  }
}
