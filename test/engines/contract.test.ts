// What every engine must do, whatever is behind it. A new engine adds a line to ENGINES.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as simulated from "../../bench/simulator/builds.ts";
import { SCENARIOS } from "../../bench/simulator/scenarios.ts";
import { simulate } from "../../bench/simulator/simulation.ts";
import { FAMILIES, familyOf } from "../../src/engines/all.ts";
import { changedSettings } from "../../src/engines/compare-settings.ts";
import { generationSpeed, promptSpeed } from "../../src/engines/endpoint.ts";
import { SETTING_NAMES } from "../../src/engines/settings.ts";
import { run } from "../../src/features/run/run.ts";
import { commandTask } from "../../src/features/tune/command-task.ts";
import { plainCommand } from "../../src/features/tune/sources/settle.ts";
import { withTimer } from "../../src/measure/timer.ts";
import { probeInstrument, timingInstrument } from "../../src/measure/instrument.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { build } from "../support/needs.ts";
import {
  brief,
  engineAt,
  LIMITS,
  launch,
  measure,
  modelAt,
  probe,
  serve,
  serveRequest,
  tinyModel,
} from "./setup.ts";
import { withinReach } from "../../src/engines/own-settings.ts";
import { prepareEngines } from "../../src/measure/prepare.ts";
import { mockOllama } from "../ollama/setup.ts";
import { tinyFolder } from "../model/tiny-folder.ts";
import { homeWithLmStudio, mlxProgram, mockVllm } from "../other-engines/setup.ts";
import { tempFolder } from "../support/folders.ts";

const model = await tinyModel();
const folder = await modelAt(tinyFolder(join(tempFolder(), "tiny")));
const BUILDS = ["5649", "6999", "9222", "v0.4.0"];
const simulation = (options) =>
  simulate(SCENARIOS["everything-fits"], model, options).problem.engines[0];

async function ownCommand(context, ...flags) {
  const server = join(build(context, "v0.4.0"), "llama-server");
  const argv = [server, "-m", model.summary.path, "-c", "512", "-t", "1", ...flags];
  return (await (await commandTask(plainCommand(argv), localTarget, {}))(localTarget)).engines[0];
}

const ENGINES = {
  embedded: () => engineAt("embedded"),
  ...Object.fromEntries(BUILDS.map((name) => [name, (context) => engineAt(build(context, name))])),
  "a user's command": (context) => ownCommand(context),
  "a user's command with no prober": (context) => ownCommand(context, "--swa-full"),
  "the simulator": () => simulation({}),
  "the simulator of the embedded engine": () => simulation({ build: simulated.EMBEDDED }),
};

/** These take only text. Each gives the engine, prepared, and a model that it can run. */
const TEXT_ENGINES = {
  Ollama: (context) => prepared(join(build(context, "ollama", "ollama"), "ollama"), model),
  "a mock of Ollama 0.33": (context) => prepared(mockOllama(build(context, "v0.4.0")), model),
  "mlx-lm": (context) => prepared(mlxProgram(context), folder),
  "a mock of vLLM": () => prepared(mockVllm().program, folder),
  async "a mock of LM Studio"() {
    const { lms, file } = await homeWithLmStudio();
    return prepared(lms, await modelAt(file));
  },
};

async function prepared(spec, own) {
  const { engines } = await prepareEngines([await engineAt(spec)], [own], { ctx: 512 });
  return { engine: engines[0], own };
}

const tokens = (count, from = 10) => Array.from({ length: count }, (_, index) => from + index);
const timed = (prompt, maxTokens, useCache = false) => ({
  prompt,
  maxTokens,
  ignoreEnd: true,
  useCache,
});

function onEndpoint(engine, work, limits = {}, started = launch()) {
  const all = { ...LIMITS, timeoutMs: 120_000, ...limits };
  return withTimer(engine, model, (timer) => timer.onEndpoint(started, all, work));
}

test("every family of engines is here", async (context) => {
  const engines = [];
  for (const name of ["embedded", ...BUILDS]) engines.push(await ENGINES[name](context));
  for (const open of Object.values(TEXT_ENGINES)) engines.push((await open(context)).engine);
  expect(new Set(engines.map(({ facts }) => familyOf(facts.id)))).toEqual(new Set(FAMILIES));
});

describe.for(Object.keys(ENGINES))("%s", (name) => {
  const open = (context) => ENGINES[name](context);

  test("has whole defaults, and a method for each capability that it claims", async (context) => {
    const engine = await open(context);
    const defaults = engine.defaults(model);
    expect(Object.keys(defaults).sort()).toEqual([...SETTING_NAMES].sort());
    expect(defaults.threads).toBeGreaterThan(0);
    expect(engine.facts.settings.filter((one) => !SETTING_NAMES.includes(one))).toEqual([]);
    expect(engine.serverCommand(model, launch())).toContain(model.summary.path);
    const session = await engine.open(model);
    expect(typeof session.start === "function").toBe(engine.serving !== null);
    expect(!engine.probing || typeof session.probe === "function").toBe(true);
    expect(changedSettings(defaults, engine.defaults(model))).toEqual([]);
    expect(timingInstrument(engine, defaults)).not.toBe("");
    expect(probeInstrument(engine, [{ settings: defaults }])).not.toBe("");
  });

  test("counts what it computed and what was cached, and times both phases", async (context) => {
    const traces = await onEndpoint(await open(context), async ({ complete }) => [
      await complete(timed(tokens(40), 9)),
      await complete(timed([...tokens(32), ...tokens(12, 100)], 1, true)),
      await complete(timed(tokens(32), 2)),
    ]);
    expect(traces).toMatchObject([
      { promptTokens: 40, cachedTokens: 0, outputTokens: 9 },
      { promptTokens: 12, cachedTokens: 32, outputTokens: 1 },
      { promptTokens: 32, cachedTokens: 0, outputTokens: 2 },
    ]);
    const [first, second] = traces;
    expect(Math.min(promptSpeed(first), generationSpeed(first))).toBeGreaterThan(0);
    expect(generationSpeed(second)).toBeNull();
    // The engine's clock runs inside the caller's.
    const seconds = first.promptSeconds + first.generationSeconds;
    expect(first.chunkMs.at(-1) - first.sentMs + 1).toBeGreaterThan(1000 * seconds);
  });

  test("streams the same text for the same seed, and counts its prompt as it tokenises", async (context) => {
    const result = await onEndpoint(await open(context), async (endpoint) => {
      const write = async () => {
        const pieces = [];
        const sampling = { temperature: 0, seed: 1 };
        const onText = (text) => pieces.push(text);
        return {
          trace: await endpoint.complete({ ...timed("ba da", 8), sampling, onText }),
          pieces,
        };
      };
      return {
        length: (await endpoint.tokenize("ba da")).length,
        answers: [await write(), await write()],
      };
    });
    const [{ trace, pieces }, again] = result.answers;
    expect(trace).toMatchObject({ promptTokens: result.length, outputTokens: 8 });
    expect(pieces.length).toBeGreaterThan(1);
    expect(trace.chunkMs).toHaveLength(pieces.length);
    expect(again.pieces.join("")).toBe(pieces.join(""));
  });

  test("times a workload at depth, and says what it allocated", async (context) => {
    const workload = { promptTokens: 16, genTokens: 8, depth: 32, ctx: 512 };
    const served = await serve(await open(context), model, serveRequest(launch(), { workload }));
    expect(served.failure).toBeUndefined();
    expect(Math.min(served.pp, served.tg, served.loadSeconds)).toBeGreaterThan(0);
    expect(served.report.host.cacheBytes).toBeGreaterThan(0);
  });

  test.for([false, true])(
    "answers each probe once, with onEndpoint %s",
    async (onEndpoint, context) => {
      const outcomes = await measure(await open(context), model, [
        probe("prompt", {}, { onEndpoint }),
        probe("prompt", { ubatch: 4 }, { onEndpoint, repeats: 1 }),
        probe("generation", {}, { onEndpoint, depth: 16, repeats: 3 }),
      ]);
      expect(outcomes.map(brief)).toEqual([2, 1, 3]);
    },
  );

  test("gives a timeout as a result, and can start again", async (context) => {
    const engine = await open(context);
    const endless = async ({ complete }) => {
      for (;;) await complete(timed(tokens(8), 400));
    };
    const outcomes = await withTimer(engine, model, async (timer) => [
      await timer.onEndpoint(launch(), { ...LIMITS, timeoutMs: 50 }, endless),
      await timer.time(serveRequest(), LIMITS),
    ]);
    expect(outcomes.map(({ failure }) => failure?.kind)).toEqual(["timeout", undefined]);
  });

  test("rejects on an abort", async (context) => {
    const abort = new AbortController();
    const write = ({ complete }) =>
      complete({
        ...timed("ba", 400),
        sampling: { temperature: 0, seed: 1 },
        onText: () => abort.abort(),
      });
    const writing = onEndpoint(await open(context), write, { signal: abort.signal });
    await expect(writing).rejects.toMatchObject({ name: "AbortError" });
  });
});

describe.for(Object.keys(TEXT_ENGINES))("%s", (name) => {
  let opening;
  const open = async (context) => {
    const { engine, own } = await (opening ??= TEXT_ENGINES[name](context));
    const defaults = engine.defaults(own);
    const settings = withinReach(engine, defaults, { ...defaults, threads: 1 });
    return { engine, own, started: { ...launch(), settings } };
  };
  const use = async (context, work, limits = {}) => {
    const { engine, own, started } = await open(context);
    const all = { ...LIMITS, timeoutMs: 120_000, ...limits };
    return withTimer(engine, own, (timer) => timer.onEndpoint(started, all, work));
  };
  const whole = (trace) => trace.promptTokens + trace.cachedTokens;

  test("has whole defaults, and says how to apply a launch", async (context) => {
    const { engine, own, started } = await open(context);
    expect(Object.keys(engine.defaults(own)).sort()).toEqual([...SETTING_NAMES].sort());
    expect(engine.facts.settings.filter((one) => !SETTING_NAMES.includes(one))).toEqual([]);
    expect(engine.traits.ownDefaults).toBe(true);
    expect(familyOf(engine.facts.id).other).toBeDefined();
    const steps = engine.handover?.(own, started) ?? [];
    expect(
      steps.some(({ text }) => text) ||
        engine.serverCommand(own, started).includes(own.summary.path),
    ).toBe(true);
  });

  test("counts no cached token as computed, fills a reply, and streams", async (context) => {
    const pieces = [];
    const chat = { messages: [{ role: "user", content: "ba da ".repeat(20) }] };
    const asked = { ...chat, maxTokens: 4, ignoreEnd: false, sampling: { seed: 1 } };
    const [cold, again, fresh, first, second] = await use(context, async (endpoint) => [
      await endpoint.complete({ ...timed(tokens(200), 40), onText: (text) => pieces.push(text) }),
      await endpoint
        .complete(timed(tokens(200), 1, true))
        .then(() => endpoint.complete(timed(tokens(200), 1, true))),
      await endpoint.complete(timed(tokens(200), 1)),
      await endpoint.chat(asked),
      await endpoint.chat(asked),
    ]);
    expect(cold.outputTokens).toBe(40);
    expect(pieces.length).toBeGreaterThan(1);
    expect(Math.abs(whole(cold) - 200)).toBeLessThan(20);
    expect(Math.min(promptSpeed(cold), generationSpeed(cold))).toBeGreaterThan(0);
    for (const trace of [cold, fresh, first])
      expect(trace.cachedTokens).toBeLessThan(whole(trace) / 2);
    for (const trace of [again, second]) expect(trace.promptTokens).toBeLessThan(whole(trace) / 2);
    expect(second.failure).toBeUndefined();
  });

  test.for([false, true])(
    "times a workload at depth, with byClient %s",
    async (byClient, context) => {
      const { engine, own, started } = await open(context);
      const workload = { promptTokens: 32, genTokens: 8, depth: 128, ctx: 512 };
      const served = await serve(engine, own, serveRequest(started, { workload, byClient }));
      expect(served.failure).toBeUndefined();
      expect(Math.min(served.pp, served.tg, served.loadSeconds)).toBeGreaterThan(0);
    },
  );

  test("gives a timeout as a result, and rejects on an abort", async (context) => {
    const endless = async ({ complete }) => {
      for (;;) await complete(timed(tokens(8), 400));
    };
    expect((await use(context, endless, { timeoutMs: 50 })).failure.kind).toBe("timeout");
    const abort = new AbortController();
    const aborting = (endpoint) => {
      abort.abort();
      return endless(endpoint);
    };
    await expect(use(context, aborting, { signal: abort.signal })).rejects.toMatchObject({
      name: "AbortError",
    });
  });
});

test.for(["embedded", ...BUILDS])(
  "run on %s refuses a prompt that overflows the context",
  async (name, context) => {
    const engines = [name === "embedded" ? name : build(context, name)];
    const options = { engines, prompt: "ba da", tokens: 511, ctx: 512, settings: { threads: 1 } };
    await expect(run(model.summary.path, options)).rejects.toMatchObject({
      code: "prompt-too-long",
    });
  },
);
