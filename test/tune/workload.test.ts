import { expect, test } from "vitest";
import { chooseWorkload } from "../../src/measure/workload.ts";

const choose = (asked, contextLimit = 131_072) =>
  chooseWorkload(asked, { summary: { contextLimit } }, true);

test.each([
  [{}, undefined, [512, 128, 0, 4096], []],
  [{}, 1024, [512, 128, 0, 1024], []],
  [{}, 256, [192, 51, 0, 256], ["short-workload"]],
  [{ ctx: 16_384 }, undefined, [4096, 128, 4096, 16_384], ["long-workload"]],
  [{ ctx: 16_384, depth: 0 }, undefined, [512, 128, 0, 16_384], []],
  [{ promptTokens: 8000 }, undefined, [8000, 128, 0, 8192], []],
])("%j with a limit of %s is %j", (asked, limit, [promptTokens, genTokens, depth, ctx], ids) => {
  const { workload, warnings } = choose(asked, limit);
  expect(workload).toEqual({ promptTokens, genTokens, depth, ctx });
  expect(warnings.map((warning) => warning.id)).toEqual(ids);
});

test.each([
  [{ ctx: 2048 }, "ctx-too-large"],
  [{ promptTokens: 1000 }, "workload-too-long"],
  [{ ctx: 512, depth: 1 }, "workload-too-long"],
])("%j is refused for a model of 1024 tokens", (asked, code) => {
  expect(() => choose(asked, 1024)).toThrow(expect.objectContaining({ code }));
});
