import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { convertGpt2 } from "../../src/model/demo/convert.ts";
import { demoModel } from "../../src/model/demo/demo.ts";
import { fetchGpt2 } from "../../src/model/demo/gpt2.ts";
import { quantiseQ8 } from "../../src/model/demo/q8.ts";
import { normal, seededRandom } from "../../src/system/random.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";
import { serve } from "./completion.ts";
import { freshTarget, listen } from "./mock-hub.ts";

test("Q8_0 is within half a step of each value, from rows or from columns", () => {
  const [rows, width] = [3, 64];
  const random = seededRandom(1);
  const values = Float32Array.from({ length: rows * width }, () => normal(random)).fill(0, 0, 32);
  const bytes = Buffer.from(quantiseQ8(values, width, false));
  for (const [index, value] of values.entries()) {
    const block = Math.floor(index / 32) * 34;
    const half = bytes.readUInt16LE(block);
    const scale = (1 + (half % 1024) / 1024) * 2 ** ((half >> 10) - 15);
    expect(Math.abs(value / scale - bytes.readInt8(block + 2 + (index % 32)))).toBeLessThan(0.57);
  }
  const columns = values.map((_, at) => values[(at % rows) * width + Math.floor(at / rows)]);
  expect(Buffer.from(quantiseQ8(columns, width, true))).toEqual(bytes);
});

describe("without the hub", () => {
  test("the demo says so, goes on with random weights, and asks again next time", async () => {
    const hub = await listen((request) => request.socket.destroy());
    const { target } = freshTarget({ HF_ENDPOINT: hub.url });
    const events = [];
    const demo = await demoModel("trained", target, { onEvent: (event) => events.push(event) });

    const message = expect.stringMatching(/could not be reached.*speeds are real/);
    expect(demo).toMatchObject({ source: "random", warnings: [{ id: "random-weights", message }] });
    expect(events.map(({ type }) => type)).not.toContain("warning");
    expect(events.map((event) => event.message).join()).toContain("could not be reached");
    const { metadata } = await gguf(demo.path, { allowLocalFile: true });
    expect(metadata["general.name"]).toMatch(/random/i);

    expect(await demoModel("trained", target, {})).toMatchObject({ path: demo.path });
    expect(hub.requests).toHaveLength(2);

    const offline = { ...target, env: { ...target.env, HF_HUB_OFFLINE: "1" } };
    const [{ message: reason }] = (await demoModel("trained", offline, {})).warnings;
    expect(reason).toContain("HF_HUB_OFFLINE");
    const asked = await demoModel("random", target, {});
    expect(asked).toMatchObject({ path: demo.path, warnings: [{ id: "random-weights" }] });
    expect(hub.requests).toHaveLength(2);
  });

  test("an abort is not taken for a missing network", async () => {
    const controller = new AbortController();
    const hub = await listen(() => controller.abort());
    const { target, home } = freshTarget({ HF_ENDPOINT: hub.url });
    const demo = demoModel("trained", target, { signal: controller.signal });
    await expect(demo).rejects.toThrow(/abort/);
    expect(existsSync(join(home, "models"))).toBe(false);
  });
});

describe("GPT-2", () => {
  function useKeptHome(context) {
    const reason = "set LLAMATACH_TEST_HOME to a folder that may keep GPT-2 (690 MB)";
    vi.stubEnv("LLAMATACH_HOME", need(context, process.env.LLAMATACH_TEST_HOME, reason));
    onTestFinished(() => void vi.unstubAllEnvs());
  }

  test("is what a fresh conversion gives, and then needs no network", async (context) => {
    useKeptHome(context);
    expect(await demoModel("trained", localTarget, {})).toMatchObject({ source: "demo" });
    const offline = { ...localTarget, env: { HF_HUB_OFFLINE: "1" } };
    const demo = await demoModel("trained", offline, {});
    expect(demo).toMatchObject({ source: "demo", warnings: [] });

    const path = join(tempFolder(), "gpt2.gguf");
    const files = await fetchGpt2(offline, {});
    const aborted = convertGpt2(files, path, offline, { signal: AbortSignal.abort() });
    await expect(aborted).rejects.toThrow(/abort/);
    expect(readdirSync(dirname(path))).toEqual([]);
    await convertGpt2(files, path, offline, {});
    expect(readFileSync(path).equals(readFileSync(demo.path))).toBe(true);
  });

  test.for(["5649", "9222"])("counts on in llama-server %s", async (name, context) => {
    useKeptHome(context);
    const folder = build(context, name);
    const post = await serve(folder, (await demoModel("trained", localTarget, {})).path);
    expect((await post("/tokenize", { content: "Hello world" })).tokens).toEqual([15496, 995]);
    const prompt = "one, two, three, four, five,";
    const { content } = await post("/completion", { prompt, n_predict: 5, temperature: 0 });
    expect(content).toBe(" six, seven, eight");
  });
});
