import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseDrafting } from "../../src/engines/drafting-text.ts";
import { withTimer } from "../../src/measure/timer.ts";
import { estimateMemory } from "../../src/model/memory.ts";
import { RESERVED_TOKENS } from "../../src/model/synthetic/vocabulary.ts";
import { tempFolder } from "../support/folders.ts";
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

const BUILDS = ["5649", "6999", "9222", "v0.4.0"];
const awkward = join(tempFolder(), `мои модели, "new" it's`);
mkdirSync(awkward);
const model = await tinyModel({}, join(awkward, "a,b модель.gguf"));
const moe = await tinyModel({ experts: 4, activeExperts: 2 });

function open(context, name) {
  return engineAt(name === "embedded" ? name : build(context, name));
}

describe.for(["embedded", ...BUILDS])("%s, on a path with commas, quotes and Cyrillic", (name) => {
  test("knows its version, SIMD features and devices", async (context) => {
    const { facts } = await open(context, name);
    expect(facts.version).toContain(/^\d+$/.test(name) ? name : "0.4.0");
    expect(facts.commit ?? "embedded").toMatch(name === "embedded" ? name : /^[0-9a-f]{7,}$/);
    expect(facts.simd).toEqual(expect.any(Array));
    expect(facts.devices).toEqual(expect.any(Array));
    expect(facts.debugBuild).toBe(false);
  });

  test("measures each probe, and goes on after a setting that it rejects", async (context) => {
    const outcomes = await measure(await open(context, name), model, [
      probe("prompt"),
      probe("generation"),
      probe("prompt", { ubatch: 4 }),
      probe("generation", { ctk: "q8_0", ctv: "q8_0" }, { depth: 16, repeats: 3 }),
      probe("prompt", { fa: false }, { tokens: 9 }),
      probe("prompt", { fa: false, ctv: "q8_0" }, { tokens: 9 }),
      probe("prompt", { mmap: false }, { depth: 16, warmUp: false, repeats: 1 }),
    ]);
    expect(outcomes.map(brief)).toEqual([2, 2, 2, 3, 2, "setting", 1]);
    expect(outcomes[5].failure.message).toContain("flash_attn");
  });

  test("serves tuned settings at depth, and reports the real context's cache", async (context) => {
    const tuned = { ctk: "q8_0", ctv: "q8_0", mmap: false, ubatch: 128, batch: 128 };
    const started = launch(tuned, { ctx: 2048 });
    const workload = { promptTokens: 16, genTokens: 8, depth: 32, ctx: 2048 };
    const served = await serve(
      await open(context, name),
      model,
      serveRequest(started, { workload }),
    );
    const plan = { ...started.settings, ctx: 2048, split: [], outputFirst: true, slots: 1 };
    expect(served.failure).toBeUndefined();
    expect(Math.min(served.pp, served.tg, served.loadSeconds)).toBeGreaterThan(0);
    expect(served.report.fa).toBe(true);
    const { cacheBytes } = estimateMemory(model, plan).host;
    expect(served.report.host.cacheBytes / cacheBytes).toBeCloseTo(1, 1);
    expect(served.report.host.computeBytes).toBeGreaterThan(0);
  });

  test("left to itself, does what its defaults say", async (context) => {
    const engine = await open(context, name);
    const defaults = engine.defaults(moe);
    const workload = { promptTokens: 2, genTokens: 1, depth: 0, ctx: 512 };
    const request = serveRequest(launch(defaults, { automatic: true }), { workload });
    expect((await serve(engine, moe, request)).report.fa).toBe(defaults.fa);
  });

  test("blames the model for an unknown architecture", async (context) => {
    const metadata = { "general.architecture": "unheard-of", "unheard-of.block_count": 2 };
    const odd = await tinyModel({ metadata });
    const [outcome] = await measure(await open(context, name), odd, [probe("prompt")]);
    expect(outcome.failure).toMatchObject({
      kind: "model",
      message: expect.stringContaining("unheard-of"),
    });
  });
});

describe.for(BUILDS)("llama-bench %s", (name) => {
  test("allocates the real context without a server", async (context) => {
    const request = serveRequest(launch({}, { ctx: 4096 }), { withoutServer: true });
    const served = await serve(await open(context, name), model, request);
    // 2 layers of 128 channels, keys and values, 2 bytes each.
    expect(served.report.host.cacheBytes).toBe(4096 * 2 * 128 * 2 * 2);
    expect(Math.min(served.pp, served.tg)).toBeGreaterThan(0);
  });

  test("takes every placement setting that it claims", async (context) => {
    const engine = await open(context, name);
    const changes = { ncmoe: 1, cpuOnly: true, ngl: 99 };
    const claimed = Object.entries(changes).filter(([key]) => engine.facts.settings.includes(key));
    const settings = Object.fromEntries(claimed);
    expect((await measure(engine, moe, [probe("prompt", settings)])).map(brief)).toEqual([2]);
  });
});

test.for(["embedded", "9222"])("%s loads a split model with a comma", async (name, context) => {
  const splitter = join(build(context, "9222"), "llama-gguf-split");
  const stem = join(awkward, `${name}, split`);
  execFileSync(splitter, ["--split-max-tensors", "12", model.summary.path, stem], {
    stdio: "pipe",
  });
  const split = await modelAt(`${stem}-00002-of-00002.gguf`);
  const engine = await open(context, name);
  expect((await measure(engine, split, [probe("prompt")])).map(brief)).toEqual([2]);
  expect((await serve(engine, split)).failure).toBeUndefined();
});

test.for(BUILDS)("%s is timed though the model writes broken UTF-8", async (name, context) => {
  // Each word becomes a lone continuation byte. llama.cpp reads only its two digits.
  const byte = (value) => `<0x${value.toString(16).padStart(2, "0").toUpperCase()}>`;
  const tokens = Array.from({ length: 384 }, (_, id) => {
    if (id < 3) return `<${id}>`;
    return id < RESERVED_TOKENS ? byte(id - 3) : `${byte(0x80)}${id}`;
  });
  const metadata = {
    "tokenizer.ggml.tokens": { type: "string", value: tokens },
    "tokenizer.ggml.token_type": { type: "i32", value: tokens.map((_, id) => (id < 3 ? 3 : 6)) },
  };
  const garbled = await tinyModel({ vocabulary: 384, metadata });
  const served = await serve(await open(context, name), garbled);
  expect(served.failure).toBeUndefined();
  expect(Math.min(served.pp, served.tg)).toBeGreaterThan(0);
});

test("the embedded engine measures again after an abort", async () => {
  const outcomes = await withTimer(await engineAt("embedded"), model, async (timer) => {
    const ask = async (signal) =>
      (await timer.probe([probe("prompt", { ngl: 99 })], 512, { ...LIMITS, signal }).next())
        .value[1];
    const before = await ask();
    await expect(ask(AbortSignal.abort())).rejects.toMatchObject({ name: "AbortError" });
    return [before, await ask()];
  });
  expect(outcomes.map(brief)).toEqual([2, 2]);
});

describe("drafting", () => {
  /** The failure of a start, or else whether the server says that it drafts. */
  async function start(engine, text, automatic = false) {
    const session = await engine.open(model);
    const started = launch({ drafting: parseDrafting(text) }, { automatic });
    const server = await session.start(started, LIMITS);
    if (server.failure) return server.failure;
    return server.client.speculates().finally(() => server.stop());
  }
  const small = `draft-simple:file=${model.summary.path}`;

  test.for(BUILDS.slice(1))(
    "%s starts each of its kinds that needs no training",
    async (name, context) => {
      const engine = await open(context, name);
      const texts = [
        `${small},length=4,least=1,confidence=0.5,on-cpu`,
        `ngram-mod:match=8,length=9,least=2+${small}`,
        "ngram-simple:match=4,length=15+ngram-map-k:match=4,length=8+ngram-map-k4v:match=4+ngram-cache",
      ].filter((text) => engine.traits.draftKinds.includes(parseDrafting(text)[0].kind));
      for (const text of texts) expect(await start(engine, text), text).toBe(true);
      expect(await start(engine, "off")).toBe(false);
    },
  );

  test.for(BUILDS.slice(2))(
    "%s fails a start that lost a drafter, with the reason",
    async (name, context) => {
      const engine = await open(context, name);
      const stranger = await tinyModel({ vocabulary: 2048 });
      const text = `draft-simple:file=${stranger.summary.path}`;
      expect(await start(engine, text)).toMatchObject({
        kind: "setting",
        message: expect.stringMatching(/started without draft-simple: .*vocab/),
      });
      expect(await start(engine, text, true)).toBe(false);
      expect(await start(engine, "ngram-mod+draft-eagle3")).toMatchObject({
        kind: "setting",
        message: expect.stringContaining("started without draft-eagle3"),
      });
    },
  );
});
