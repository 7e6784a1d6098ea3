import { expect, test } from "vitest";
import { commandsAnswer } from "../../src/features/bench/report/commands-document.ts";
import { benchAnswer } from "../../src/features/bench/report/document.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { textAnswer } from "../../src/features/run/report.ts";
import { terminalSections } from "../../src/report/document/terminal.ts";
import { makeStyle } from "../../src/report/layout.ts";
import { tuneAnswer } from "../../src/features/tune/report/answer.ts";
import { withLargerBudget } from "../../src/features/tune/report/larger-budget.ts";
import { headline } from "../../src/features/tune/report/verdict.ts";
import { ratioInterval } from "../../src/report/wording.ts";
import { storedRun } from "../runs/stored.ts";

const won = storedRun("tune-command");
const printed = (sections) => terminalSections(sections, makeStyle(false));
const renderTune = (run, shell) => printed(tuneAnswer(run, shell));

test.for([
  { name: "tune-command", answer: tuneAnswer },
  { name: "tune-embedded", answer: tuneAnswer },
  { name: "bench", answer: benchAnswer },
  { name: "commands", answer: commandsAnswer },
  { name: "run", answer: textAnswer },
])("$name reads as it should, in 80 columns", async ({ name, answer }) => {
  const text = printed(answer(storedRun(name)));
  expect(text.split("\n").filter((line) => line.length > 80)).toEqual([]);
  await expect(text).toMatchFileSnapshot(`../fixtures/runs/${name}.txt`);
});

test.for([
  [
    { ratio: 1, low: 1, high: 1, verdict: "no-change" },
    /^The defaults are as fast as anything tried\. Keep the defaults:$/,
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

test("when the budget ends early, the best so far is offered, and is not the answer", () => {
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
  const text = renderTune({ ...won, winner: won.baseline, alternatives, gain });
  expect(text).toMatch(
    /^Also: .* not\sproven:\n\n {2}llama-server -t 7\n\nThe budget ended before/ms,
  );
});

test("a gain that the budget left unproven ends the answer, with the user's line and a larger budget", () => {
  const better = { ...won.winner, reason: "unproven", ratio: 2.66, serverCommand: ["first"] };
  const drafting = [{ kind: "ngram-mod", match: 12, length: 47, least: 1 }];
  const other = { ...won.winner, settings: { ...won.baseline.settings, fa: false, drafting } };
  const run = {
    ...won,
    winner: won.baseline,
    runnersUp: [other],
    alternatives: [better, { ...better, ratio: 2.6, serverCommand: ["second"] }],
    gain: { ratio: 2.66, low: null, high: null, verdict: "inconclusive" },
    warnings: [{ id: "few-pairs", message: "Few." }],
    budgetForProofSeconds: 480,
  };
  const text = renderTune(run).replace(/\s+/g, " ");
  expect(text).toContain(
    "Runner-up: flash attention off, drafting up to 47 tokens from earlier text (ngram-mod)",
  );
  expect(text).toMatch(/2.66x as fast, but that is not proven: first .* not proven: second /);
  expect(text).toMatch(/2.66x as fast, but the budget was too short [^:]*`tune --budget 8m`[^:]*$/);
  const again = (line, of = run) => withLargerBudget(of, line.split(" "))[0]?.[1].join(" ");
  expect(again("tune m --budget=90s --ctx 2k")).toBe("llamatach tune m --budget 8m --ctx 2k");
  expect(again("tune --budget 90s -- llama-server --api-key abc")).toBe(
    "llamatach tune --budget 8m -- llama-server --api-key <hidden>",
  );
  expect(again("tune m --budget 90s", { ...won, budgetForProofSeconds: 480 })).toBeUndefined();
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
  expect(renderTune(run).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

test.for([
  ["posix", /^ {2}env CUDA_VISIBLE_DEVICES=1 \S*llama-server /gm],
  ["powershell", /^ {2}\$env:CUDA_VISIBLE_DEVICES = '1'\n {2}\S*llama-server /gm],
])("in %s, each command of the answer and the report sets its variables", ([shell, command]) => {
  const run = {
    ...won,
    environment: { CUDA_VISIBLE_DEVICES: "1" },
    winner: won.baseline,
    gain: { ratio: 1.5, low: null, high: null, verdict: "inconclusive" },
    alternatives: [
      { ...won.winner, reason: "unproven", ratio: 1.5, serverCommand: won.serverCommand },
    ],
  };
  expect(renderTune(run, shell).match(command)).toHaveLength(2);
  expect(renderReport(run, "terminal", { shell }).match(command)).toHaveLength(2);
});

test("a later release's engine, instrument, stage and reason are shown as they are", () => {
  const later = (run) => ({
    ...JSON.parse(JSON.stringify(run), (key, value) => (key === "measuredBy" ? "its-api" : value)),
    engines: run.engines.map((facts) => ({ ...facts, kind: "vllm" })),
  });
  const tune = {
    ...later(won),
    verified: "no",
    trials: won.trials.map((trial) => ({ ...trial, stage: "drafting" })),
    alternatives: [{ ...won.baseline, reason: "lossy", ratio: 1.5, serverCommand: [] }],
  };
  const bench = later(storedRun("bench"));
  const shown = [
    [renderTune(tune), ["vllm", "its-api", "lossy"]],
    [printed(benchAnswer(bench)), ["vllm"]],
    ...["terminal", "markdown", "html"].flatMap((format) => [
      [renderReport(tune, format), ["vllm", "its-api", "lossy", "drafting"]],
      [renderReport(bench, format), ["vllm", "its-api"]],
    ]),
  ];
  for (const [text, words] of shown) {
    for (const word of words) expect(text).toContain(word);
    expect(text).not.toMatch(/undefined|llama-bench did/);
  }
});

test("a setting that this release does not know is shown as it is", () => {
  const withLanes = (run) =>
    JSON.parse(JSON.stringify(run), (key, value) => {
      if (key === "changed") return [...value, "lanes"];
      if (key !== "settings" && key !== "pins") return value;
      return Array.isArray(value) ? [...value, "lanes"] : { ...value, lanes: 47 };
    });
  const [tune, bench] = [won, storedRun("bench")].map(withLanes);
  expect(renderTune(tune)).toMatch(/^Fixed +lanes 47$/m);
  expect(printed(benchAnswer(bench))).toMatch(/lanes\s+47/);
  expect(renderReport(tune, "markdown")).toContain("threads 2, lanes 47");
  for (const run of [tune, bench])
    expect(renderReport(run, "terminal")).toMatch(/^\S*lanes\S* +47 +47$/m);
});
