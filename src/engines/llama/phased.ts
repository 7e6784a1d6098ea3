import type { Warning } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";
import { needWorkers } from "../../system/target/worker.ts";
import { tokenize } from "../embedded/tokenize.ts";
import { type Failure, failure, type Probe } from "../engine.ts";
import { isOffloaded, type Performance, type PhasedResult } from "../phased.ts";
import { promptTooLong } from "../prompt-limit.ts";
import { RequestTokens, SAMPLING } from "../timed-request.ts";
import { BenchRunner } from "./bench-runner.ts";
import type { Build } from "./build.ts";
import { withServer } from "./server-runner.ts";
import { ServerTimer } from "./server-timer.ts";
import { promptSpeed } from "./server-timings.ts";

type Performed = Promise<PhasedResult | { failure: Failure }>;

/** Two requests. The second finds the prompt in the cache, and only generates. */
export async function performInServer(
  build: Build,
  argv: string[],
  { target, model, request, watcher, signal }: Performance,
): Performed {
  const { launch, prompt, genTokens, loadTimeoutMs } = request;
  const start = { target, argv, dialect: build.server, limits: { loadTimeoutMs, signal } };
  const result = await withServer(start, Infinity, async ({ client, report }) => {
    const random = new RequestTokens(model.summary.vocabulary);
    const tokens =
      typeof prompt === "string" ? await client.tokenize(prompt) : random.prompt(prompt);
    const refusal = promptTooLong(tokens.length, genTokens + 1, launch.ctx);
    if (refusal) return { refusal };
    await new ServerTimer(client, random, null).warmUp(tokens.length, isOffloaded(report));

    const { temperature = SAMPLING.temperature, seed = 1 } = request;
    const sampling = { temperature, seed, top_k: SAMPLING.topK, top_p: SAMPLING.topP, min_p: 0 };
    const body = {
      ...sampling,
      repeat_penalty: 1,
      ignore_eos: true,
      cache_prompt: true,
      id_slot: 0,
    };
    await watcher.before("prompt");
    // As text, so that the tokeniser is a part of the phase.
    const given = typeof prompt === "string" ? prompt : tokens;
    const read = await client.complete({ ...body, prompt: given, n_predict: 1 });
    await watcher.after("prompt", read.prompt_ms / 1000);
    await watcher.before("generation");
    const longer = [...tokens, ...tokens.slice(-1)];
    const written = await client.complete({ ...body, prompt: longer, n_predict: genTokens });
    const seconds = (written.prompt_ms + written.predicted_ms) / 1000;
    await watcher.after("generation", seconds);

    const message = `llama-server did not keep the prompt in its cache, so generation holds ${written.prompt_n - 1} of its tokens again.`;
    return {
      promptTokens: read.prompt_n,
      genTokens: written.predicted_n,
      pp: promptSpeed(read),
      tg: written.predicted_n / seconds,
      offloaded: isOffloaded(report),
      warnings: written.prompt_n > 1 ? [{ id: "prompt-read-again", message }] : [],
    };
  });
  if ("refusal" in result && result.refusal) throw result.refusal;
  if ("failure" in result) return result;
  const { loadSeconds: _, ...performed } = result;
  return performed as PhasedResult;
}

/** llama-bench prints a row as each test ends, with the time that it took. `plain` is not watched. */
export async function performInBench(
  build: Build,
  plain: Target,
  { target, model, request, watcher, signal }: Performance,
): Performed {
  const { prompt, genTokens, loadTimeoutMs } = request;
  if (typeof prompt === "string")
    needWorkers(
      plain,
      "llama-bench takes no text, and counting its tokens",
      "Or give --prompt-tokens in place of -p.",
    );
  const counted = typeof prompt === "string" ? await tokenize(plain, model, prompt, signal) : null;
  if (counted && "failure" in counted) {
    const message = `llama-bench takes no text, and the prompt's tokens could not be counted. Give --prompt-tokens in place of -p. ${counted.failure.message}`;
    return failure("setting", message);
  }
  const promptTokens = counted?.tokens.length ?? Number(prompt);
  // Two thread counts would take two processes.
  const { threads, threadsBatch, ngl, cpuOnly } = request.launch.settings;
  const settings = { ...request.launch.settings, threadsBatch: threads };
  const shared = { settings, depth: 0, repeats: 1, warmUp: true, timeoutMs: Infinity };
  const probes: Probe[] = [
    { ...shared, phase: "prompt", tokens: promptTokens },
    { ...shared, phase: "generation", tokens: genTokens },
  ];
  const speeds: number[] = [];
  const runner = new BenchRunner(target, build, model);
  try {
    for await (const [{ phase, tokens }, outcome] of runner.measure(probes, {
      loadTimeoutMs,
      signal,
    })) {
      if ("failure" in outcome) return outcome;
      const [speed = NaN] = outcome.samples;
      speeds.push(speed);
      await watcher.after(phase, tokens / speed);
    }
  } finally {
    await runner.release();
  }
  const ownThreads = threadsBatch === threads ? "" : ` The prompt ran on ${threads} threads too.`;
  const message = `${build.facts.id} has no llama-server beside it, so llama-bench was profiled. It feeds random tokens, with no tokeniser or sampler, and generates from an empty context.${ownThreads}`;
  const warnings: Warning[] = [{ id: "no-server", message }];
  const offloaded = (build.facts.devices?.length ?? 0) > 0 && ngl > 0 && !cpuOnly;
  const [pp = null, tg = null] = speeds;
  return { promptTokens, genTokens, pp, tg, offloaded, warnings };
}
