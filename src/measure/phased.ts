/** One request whose phases are told apart, for whoever watches the engine's process. */
import { generationSpeed, promptSpeed, SAMPLING } from "../engines/endpoint.ts";
import { type Engine, type Failed, failure, type Launch } from "../engines/engine.ts";
import { promptTooLong } from "../engines/engine-error.ts";
import type { Phase } from "../engines/settings.ts";
import { tokenize } from "../engines/tokenize.ts";
import type { Model } from "../model/model.ts";
import { InputError } from "../system/errors.ts";
import type { Warning } from "../system/events.ts";
import type { Target } from "../system/target/target.ts";
import { needWorkers } from "../system/target/worker.ts";
import { warmUp } from "./conversations.ts";
import { type Timer, withTimer, workloadProbes } from "./timer.ts";

export interface PhasedRequest {
  launch: Launch;
  /** Text, or a number of random tokens. */
  prompt: string | number;
  /** All are generated, past any end of the text. Each is one step of the model. */
  genTokens: number;
  /** Default: 0.7. */
  temperature?: number | undefined;
  /** Default: 1. */
  seed?: number | undefined;
  loadTimeoutMs: number;
}

/** An endpoint is idle until each call settles. A prober cannot wait, and calls only `after`. */
export interface PhaseWatcher {
  /** Starts the engine's process, which is the one program that it is asked for. */
  spawn: Target["spawn"];
  /** All before the prompt, the warm-up too, is loading. */
  before(phase: Phase): Promise<void>;
  /** `seconds` is the phase's length by the engine's own clock. */
  after(phase: Phase, seconds: number): Promise<void>;
}

export interface PhasedResult {
  promptTokens: number;
  genTokens: number;
  pp: number | null;
  tg: number | null;
  /** Layers ran on a GPU or an RPC server. */
  offloaded: boolean;
  warnings: Warning[];
}

export interface PhasedJob {
  target: Target;
  engine: Engine;
  model: Model;
  request: PhasedRequest;
  watcher: PhaseWatcher;
  signal: AbortSignal | undefined;
}

/** In a fresh process. */
export function runInPhases(job: PhasedJob): Promise<PhasedResult | Failed> {
  const { target, engine, model, watcher } = job;
  const run = engine.serving ? onEndpoint : byProbes;
  return withTimer(engine, model, (timer) => run(timer, job), {
    target: { ...target, spawn: watcher.spawn },
  });
}

/** Two requests. The second finds the prompt in the cache, and only generates. */
function onEndpoint(
  timer: Timer,
  { request, watcher, signal }: PhasedJob,
): Promise<PhasedResult | Failed> {
  const { launch, prompt, genTokens, loadTimeoutMs } = request;
  const { temperature = SAMPLING.temperature, seed = 1 } = request;
  const shared = { ignoreEnd: true, useCache: true, sampling: { temperature, seed } };
  const limits = { loadTimeoutMs, signal, timeoutMs: Infinity };
  return timer.onEndpoint(launch, limits, async (endpoint) => {
    const random = timer.tokens();
    const tokens =
      typeof prompt === "string" ? await endpoint.tokenize(prompt) : random.random(prompt);
    const refusal = promptTooLong(tokens.length, genTokens + 1, launch.ctx);
    if (refusal) throw refusal;
    await warmUp(endpoint, random, tokens.length);

    await watcher.before("prompt");
    // As text, so that the tokeniser is a part of the phase.
    const given = typeof prompt === "string" ? prompt : tokens;
    const read = await endpoint.complete({ ...shared, prompt: given, maxTokens: 1 });
    await watcher.after("prompt", read.promptSeconds);

    await watcher.before("generation");
    const longer = [...tokens, ...tokens.slice(-1)];
    const written = await endpoint.complete({ ...shared, prompt: longer, maxTokens: genTokens });
    await watcher.after("generation", written.promptSeconds + written.generationSeconds);

    const report = endpoint.report();
    const message = `The engine did not keep the prompt in its cache, so generation holds ${written.promptTokens - 1} of its tokens again.`;
    return {
      promptTokens: read.promptTokens,
      genTokens: written.outputTokens,
      pp: promptSpeed(read),
      tg: generationSpeed(written),
      offloaded: report !== null && report.devices.length > 0 && report.ngl !== 0,
      warnings: written.promptTokens > 1 ? [{ id: "prompt-read-again", message }] : [],
    };
  });
}

/** llama-bench prints a row as each test ends, with the time that it took. */
async function byProbes(timer: Timer, job: PhasedJob): Promise<PhasedResult | Failed> {
  const { request, watcher, signal } = job;
  const { launch, genTokens, loadTimeoutMs } = request;
  const promptTokens = await promptLength(job);
  if (typeof promptTokens !== "number") return promptTokens;
  // Two thread counts would take two processes.
  const { threads, threadsBatch, ngl, cpuOnly } = launch.settings;
  const workload = { promptTokens, genTokens, depth: 0, ctx: launch.ctx };
  const probes = workloadProbes({ ...launch.settings, threadsBatch: threads }, workload, 1).map(
    (probe) => ({ ...probe, timeoutMs: Infinity }),
  );
  const speeds: number[] = [];
  for await (const [probe, outcome] of timer.probe(probes, launch.ctx, { loadTimeoutMs, signal })) {
    if ("failure" in outcome) return outcome;
    const [speed = NaN] = outcome.samples;
    speeds.push(speed);
    await watcher.after(probe.phase, probe.tokens / speed);
  }
  const { id, devices } = job.engine.facts;
  const ownThreads = threadsBatch === threads ? "" : ` The prompt ran on ${threads} threads too.`;
  const message = `${id} has no llama-server beside it, so llama-bench was profiled. It feeds random tokens, with no tokeniser or sampler, and generates from an empty context.${ownThreads}`;
  const offloaded = (devices?.length ?? 0) > 0 && ngl > 0 && !cpuOnly;
  const [pp = null, tg = null] = speeds;
  return { promptTokens, genTokens, pp, tg, offloaded, warnings: [{ id: "no-server", message }] };
}

async function promptLength({
  target,
  model,
  request: { prompt },
  signal,
}: PhasedJob): Promise<number | Failed> {
  if (typeof prompt === "number") return prompt;
  const fix = "--prompt-tokens in place of -p.";
  needWorkers(target, "llama-bench takes no text, and counting its tokens", `Or give ${fix}`);
  const counted = await tokenize(target, model, prompt, signal);
  if ("tokens" in counted) return counted.tokens.length;
  const message = `llama-bench takes no text, and the prompt's tokens could not be counted. Give ${fix} ${counted.failure.message}`;
  return failure("setting", message);
}
