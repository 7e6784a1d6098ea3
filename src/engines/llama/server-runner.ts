import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../target/target.ts";
import type {
  Failure,
  Generated,
  GenerateRequest,
  Limits,
  LoadReport,
  ServeOutcome,
  ServeRequest,
  Speeds,
  Workload,
} from "../engine.ts";
import { EngineProcess } from "../engine-process.ts";
import { promptTooLong } from "../prompt-limit.ts";
import { SAMPLING, steadySpeed, tokenSource, warmUpTokens } from "../timed-request.ts";
import type { ServerDialect } from "./dialect.ts";
import { ServerClient } from "./server-client.ts";
import { generationSpeed, LoggedTimings, promptSpeed, type Timings } from "./server-timings.ts";

const POLL_MS = 20;

export interface ServerStart {
  target: Target;
  argv: string[];
  dialect: ServerDialect;
  limits: Limits;
}

export function serveOnce(
  start: ServerStart,
  model: Model,
  request: ServeRequest,
): Promise<ServeOutcome> {
  return withServer(start, request.timeoutMs, async (client, report) => {
    const usesDevice = (report?.devices.length ?? 0) > 0;
    return { ...(await timeWorkload(client, model, request.workload, usesDevice)), report };
  });
}

export async function generateOnce(
  start: ServerStart,
  request: GenerateRequest,
): Promise<Generated | { failure: Failure }> {
  const { prompt, maxTokens, launch } = request;
  const result = await withServer(start, Infinity, async (client) => {
    const refusal = promptTooLong(await client.countTokens(prompt), maxTokens, launch.ctx);
    if (refusal) return { refusal };
    const body = {
      prompt,
      n_predict: maxTokens,
      temperature: request.temperature,
      seed: request.seed,
      top_k: SAMPLING.topK,
      top_p: SAMPLING.topP,
      min_p: 0,
      repeat_penalty: 1,
    };
    const timings = await client.stream(body, request.onText);
    const counts = { promptTokens: timings.prompt_n, genTokens: timings.predicted_n };
    return { ...counts, pp: promptSpeed(timings), tg: generationSpeed(timings) };
  });
  if ("refusal" in result && result.refusal) throw result.refusal;
  return result as Generated | { failure: Failure };
}

/** Starts the command on a free loopback port, and ends it after `work`. */
async function withServer<T extends object>(
  { target, argv, dialect, limits }: ServerStart,
  timeoutMs: number,
  work: (client: ServerClient, report: LoadReport | null) => Promise<T>,
): Promise<(T & { loadSeconds: number }) | { failure: Failure }> {
  const tunnel = await target.forward();
  const address = ["--host", "127.0.0.1", "--port", String(tunnel.port)];
  const logging = dialect.bufferVerbosity ? ["-lv", dialect.bufferVerbosity] : [];
  const startedMs = performance.now();
  const command = { argv: [...argv, ...address, ...logging] };
  const logged = new LoggedTimings();
  const onLog = (line: string): void => logged.add(line);
  const server = new EngineProcess<never>(target, command, () => undefined, onLog);
  const client = new ServerClient(tunnel.localPort, logged);
  try {
    const ready = await server.within(limits.loadTimeoutMs, limits.signal, async () => {
      while (!(await client.isReady())) {
        if (server.exit) throw new Error("llama-server ended.");
        await sleep(POLL_MS);
      }
    });
    if ("failure" in ready) return ready;
    const loadSeconds = (performance.now() - startedMs) / 1000;
    server.log.forgetErrors();
    const done = await server.within(timeoutMs, limits.signal, () =>
      work(client, server.log.report()),
    );
    return "failure" in done ? done : { ...done.value, loadSeconds };
  } finally {
    await server.stop();
    await tunnel.release();
  }
}

/** Times each phase on top of `depth` cached tokens, by the server's own clock. */
async function timeWorkload(
  client: ServerClient,
  model: Model,
  { promptTokens, genTokens, depth }: Workload,
  usesDevice: boolean,
): Promise<Speeds> {
  const tokens = tokenSource(model.summary.vocabulary);
  // One slot throughout: tokens left in another would lengthen every attention step.
  const ask = (prompt: number[], steps: number): Promise<Timings> =>
    client.complete({
      prompt,
      n_predict: steps + 1,
      ignore_eos: true,
      cache_prompt: depth > 0,
      id_slot: 0,
      seed: 1,
    });
  await ask(tokens(warmUpTokens(promptTokens, usesDevice)), Math.min(genTokens - 1, 2));
  const filled = tokens(depth);
  const tg = await steadySpeed(genTokens, async () =>
    timed(generationSpeed(await ask([...filled, ...tokens(1)], genTokens))),
  );
  const pp = await steadySpeed(promptTokens, async () =>
    timed(promptSpeed(await ask([...filled, ...tokens(promptTokens)], 0))),
  );
  return { pp, tg };
}

function timed(speed: number | null): number {
  if (speed === null) throw new Error("llama-server answered without doing the work.");
  return speed;
}
