import { expect, test } from "vitest";
import { renderBench } from "../../src/features/bench/report/terminal.ts";
import { makeStyle } from "../../src/report/layout.ts";
import { renderTune } from "../../src/features/tune/report/terminal.ts";
import { headline } from "../../src/features/tune/report/verdict.ts";
import { ratioInterval } from "../../src/report/wording.ts";
import { storedRun } from "../runs/stored.ts";

const PLAIN = makeStyle(false);
const won = storedRun("tune-command");

test.for([
  { name: "tune-command", render: renderTune },
  { name: "tune-embedded", render: renderTune },
  { name: "bench", render: renderBench },
])("$name reads as it should, in 80 columns", async ({ name, render }) => {
  const text = render(storedRun(name), PLAIN);
  expect(text.split("\n").filter((line) => line.length > 80)).toEqual([]);
  await expect(text).toMatchFileSnapshot(`../fixtures/runs/${name}.txt`);
});

test.for([
  [
    { ratio: 1, low: 1, high: 1, verdict: "no-change" },
    /^The defaults are as fast as anything tried\. Keep them:$/,
  ],
  [
    { ratio: 1.2, low: 0.9, high: 1.6, verdict: "inconclusive" },
    /^No setting is proven faster.*0\.90 to 1\.60/,
  ],
  [
    { ratio: 1.2, low: null, high: null, verdict: "inconclusive" },
    /^The budget ended before any setting was proven/,
  ],
])("a gain of %j is not called a win", ([gain, expected]) => {
  expect(headline({ ...won, command: null, winner: won.baseline, alternatives: [], gain })).toMatch(
    expected,
  );
});

test("when the budget ends early, the best so far comes first, marked unconfirmed", () => {
  const { engine, settings } = won.winner;
  const alternatives = [
    {
      reason: "unproven",
      engine,
      settings,
      ratio: 1.5,
      serverCommand: ["llama-server", "-t", "7"],
    },
  ];
  const gain = { ratio: 1.5, low: null, high: null, verdict: "inconclusive" };
  const text = renderTune({ ...won, winner: won.baseline, alternatives, gain }, PLAIN);
  expect(text).toMatch(/^Best so far, unconfirmed.*\n\n {2}llama-server -t 7\n/);
});

test("an interval is rounded outward, so a bound near 1 keeps its side", () => {
  expect(ratioInterval({ low: 0.9996, high: 1.2041 })).toBe("95% interval 0.999 to 1.205");
});

test("escape codes in a model's name or path never reach the terminal", () => {
  const name = "a\x1b]0;title\x07\u009b2J";
  const run = {
    ...won,
    model: { ...won.model, name },
    serverCommand: ["llama-server", "-m", name],
  };
  expect(renderTune(run, PLAIN).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});
