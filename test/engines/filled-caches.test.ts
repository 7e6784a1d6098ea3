import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { withTimer } from "../../src/measure/timer.ts";
import { ServerClient } from "../../src/engines/llama/server-client.ts";
import { SavedCaches } from "../../src/engines/saved-caches.ts";
import { Driver } from "../../src/measure/driver.ts";
import { conversationsOf } from "../../src/measure/conversations.ts";
import { RequestTokens } from "../../src/engines/request-tokens.ts";
import { TINY_SHAPES } from "../model/shapes.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { engineAt, LIMITS, launch, modelAt, SETTINGS, serveRequest, tinyModel } from "./setup.ts";

const DEPTH = 300;
const WORKLOAD = { promptTokens: 16, genTokens: 8, depth: DEPTH, ctx: 512 };

test.for(["6999", "v0.4.0"])(
  "on %s, a second server restores the filled cache, unless its cache type differs",
  async (name, context) => {
    const [engine, model] = [await engineAt(build(context, name)), await tinyModel()];
    const complete = vi.spyOn(ServerClient.prototype, "complete");
    onTestFinished(() => complete.mockRestore());
    const fills = await withTimer(engine, model, async (timer) => {
      const counts = [];
      for (const settings of [{}, { ubatch: 128 }, { ctk: "q8_0", ctv: "q8_0" }]) {
        complete.mockClear();
        const request = serveRequest(launch(settings), { workload: WORKLOAD });
        expect((await timer.time(request, LIMITS)).failure).toBeFalsy();
        const read = complete.mock.settledResults.map(({ value }) => value.promptTokens);
        counts.push(read.filter((tokens) => tokens >= DEPTH).length);
      }
      return counts;
    });
    expect(fills).toEqual([1, 0, 1]);
  },
);

async function shaped(name) {
  const path = join(tempFolder(), "model.gguf");
  await TINY_SHAPES[name](path);
  return modelAt(path);
}

test.for([
  ["v0.4.0", "sliding window", 2],
  ["v0.4.0", "hybrid", 1],
  ["v0.4.0", "recurrent", 1],
  ["6999", "sliding window", 2],
  ["6999", "recurrent", 1],
])(
  "on %s, each timed request to a %s model reads only its own tokens",
  async ([name, shape, fills], context) => {
    const [engine, model] = [await engineAt(build(context, name)), await shaped(shape)];
    const complete = vi.spyOn(ServerClient.prototype, "complete");
    onTestFinished(() => complete.mockRestore());
    // The prompt is longer than the room for a window, so it pushes the history out.
    const workload = { ...WORKLOAD, promptTokens: 600, ctx: 4096 };
    let filled = 0;
    await withTimer(engine, model, async (timer) => {
      for (const ubatch of [64, 128]) {
        complete.mockClear();
        const request = serveRequest(launch({ ubatch }, { ctx: 4096 }), { workload });
        expect((await timer.time(request, LIMITS)).failure).toBeFalsy();
        const [, ...traces] = complete.mock.settledResults.map(({ value }) => value);
        const timed = traces.filter((one) => one.promptTokens + one.cachedTokens > DEPTH);
        expect(new Set(timed.map((one) => one.promptTokens))).toEqual(new Set([1, 600]));
        if (traces[0].promptTokens === DEPTH) filled++;
      }
    });
    expect(filled).toBe(fills);

    const caches = new SavedCaches(model);
    const costs = [caches.restore(SETTINGS, DEPTH), caches.restore(SETTINGS, DEPTH)];
    expect(costs.filter((seconds) => seconds === null)).toHaveLength(fills);
  },
);

test("a draft model's context is filled each time, and n-grams' is restored", async () => {
  const caches = new SavedCaches(await tinyModel());
  caches.restore(SETTINGS, DEPTH);
  const withKind = (kind) => caches.restore({ ...SETTINGS, drafting: [{ kind }] }, DEPTH);
  expect(withKind("draft-mtp")).toBeNull();
  expect(withKind("ngram-mod")).toBeGreaterThan(0);
});

test("a prompt that was timed together with its history gives no speed", async () => {
  const complete = async ({ prompt, maxTokens }) => ({
    promptTokens: prompt.length,
    cachedTokens: 0,
    outputTokens: maxTokens,
    promptSeconds: 1,
    generationSeconds: 1,
  });
  const played = new Driver({ complete }).play(conversationsOf(WORKLOAD, new RequestTokens(512)));
  await expect(played).rejects.toThrow("read 300 tokens of its filled cache again");
});
