import { expect, onTestFinished, test, vi } from "vitest";
import { withTimer } from "../../src/measure/timer.ts";
import { ServerClient } from "../../src/engines/llama/server-client.ts";
import { build } from "../support/needs.ts";
import { engineAt, LIMITS, launch, serveRequest, tinyModel } from "./setup.ts";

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
