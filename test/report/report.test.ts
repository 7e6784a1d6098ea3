import fc from "fast-check";
import { marked } from "marked";
import { describe, expect, test } from "vitest";
import { brokenLines } from "../../src/report/document/lines.ts";
import { axisOf } from "../../src/report/html/axis.ts";
import { markdownCell, markdownFence, markdownTable } from "../../src/report/markup.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { HOSTILE, KINDS, RUNS, withText } from "./every-kind.ts";

const TEXT_FORMATS = ["terminal", "markdown", "html"];
const won = RUNS["tune-command"];
const render = (run, format) => renderReport(run, format, { shell: "posix" });

/** The type of every token, in order. */
function structure(markdown) {
  const types = [];
  void marked.walkTokens(marked.lexer(markdown), ({ type }) => void types.push(type));
  return types.filter((type) => type !== "text" && type !== "escape");
}

describe.for(KINDS)("%s", (kind) => {
  test("has no gap in any format, and fits the terminal", () => {
    for (const format of TEXT_FORMATS)
      expect(render(RUNS[kind], format)).not.toMatch(/undefined|NaN|Infinity|\bnull\b|\[object/);
    const lines = render(RUNS[kind], "terminal").split("\n");
    expect(lines.filter((line) => line.length > 80)).toEqual([]);
    expect(JSON.parse(render(RUNS[kind], "json"))).toEqual(RUNS[kind]);
  });

  test("gives every warning in every format", () => {
    const warnings = [1, 2].map((n) => ({ id: `w${n}`, message: `Doubt number ${n}.` }));
    for (const format of TEXT_FORMATS)
      expect(render({ ...RUNS[kind], warnings }, format)).toMatch(/number 1.*number 2/s);
  });

  test("keeps the structure of its Markdown, whatever the names", () => {
    const plain = structure(render(withText(RUNS[kind], "plain"), "markdown"));
    for (const text of HOSTILE)
      expect(structure(render(withText(RUNS[kind], text), "markdown")), text).toEqual(plain);
  });

  test("sends no escape code to the terminal", () => {
    const text = render(withText(RUNS[kind], "a\x1b]0;title\x07\u009b2J"), "terminal");
    expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  });
});

test.for([
  ["tune-command", "terminal", "txt"],
  ["tune-command", "markdown", "md"],
  ["bench", "terminal", "txt"],
  ["commands", "terminal", "txt"],
  ["llama-bench", "terminal", "txt"],
])("%s reads as it should in %s", async ([kind, format, extension]) => {
  await expect(render(RUNS[kind], format)).toMatchFileSnapshot(
    `../fixtures/reports/${kind}.${extension}`,
  );
});

test("what is made for posting has no folder and no key, and the terminal keeps the folder", () => {
  const path = "/home/ada/models/dense.gguf";
  const serverCommand = ["llama-server", "-m", path, "--api-key", "open-sesame"];
  const run = { ...won, model: { ...won.model, path }, serverCommand };
  for (const format of ["markdown", "html", "dyno"]) {
    expect(render(run, format)).toContain("dense.gguf");
    expect(render(run, format)).not.toMatch(/\bada\b|sesame/);
  }
  expect(render(run, "terminal")).toContain(`-m ${path} --api-key "\${LLAMA_API_KEY:?}"`);
});

test("a ratio is headed as proven only when it is", () => {
  const figure = (run) =>
    /<dt>(?:Proven g|G)ain<\/dt><dd class="big">(.*?)</.exec(render(run, "html"))[1];
  expect(figure(won)).toBe("1.47x");
  expect(RUNS["tune-embedded"].gain.ratio).toBeGreaterThan(1.2);
  expect(figure(RUNS["tune-embedded"])).toBe("None");
  expect(figure({ ...won, baseline: null, gain: null })).toBe("Unknown");
});

test("the command carries the variables that the trials had, and each shard has its hash", () => {
  const model = { ...won.model, shards: 2, shardSha256: ["a".repeat(64), "b".repeat(64)] };
  const run = { ...won, model, environment: { CUDA_VISIBLE_DEVICES: "1" } };
  const text = render(run, "terminal");
  expect(text).toContain("  env CUDA_VISIBLE_DEVICES=1 /llama.cpp/bin/llama-server");
  expect(text).toMatch(/^Shard 1 +a{64}\nShard 2 +b{64}$/m);
  expect(renderReport(run, "markdown", { shell: "powershell" })).toContain(
    "```powershell\n$env:CUDA_VISIBLE_DEVICES = '1'\nllama-server",
  );
});

test("a Markdown parser reads back any cell and any fenced code", () => {
  const unit = fc.constantFrom(..."\\`*_[]()<>|~&#$!-+=:/.1aw @".split(""));
  const plain = (tokens) => tokens.map(({ type, text }) => (/text|escape/.test(type) ? text : "?"));
  fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }), (given) => {
      const text = given.replace(/ +/g, " ").trim();
      // GitHub makes a link of a mail address after it has read the escapes.
      fc.pre(!["", "-", "+"].includes(text) && !/@.+\./.test(text));
      const [table] = marked.lexer(
        markdownTable(
          [
            ["a", "b"],
            [given, "end"],
          ],
          "lr",
        ),
      );
      expect(table.rows[0].map(({ tokens }) => plain(tokens).join(""))).toEqual([text, "end"]);
      expect(structure(markdownCell(given))).toEqual(["paragraph"]);
      expect(marked.lexer(markdownFence(`${given}\n\`\`\`\nx`))).toHaveLength(1);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("broken lines keep every character, within the width", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "a", "b", ",", " "), size: "medium" });
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 40 }), (given, width) => {
      const lines = brokenLines(given, width);
      expect(lines.join("").replaceAll(" ", "")).toBe(given.replaceAll(" ", ""));
      expect(lines.filter((line) => line.length > width)).toEqual([]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.for(["linear", "ratio", "range"])("a %s axis holds every value, with few ticks", (scale) => {
  const value = fc.integer({ min: -3000, max: 5000 }).map((power) => 10 ** (power / 1000));
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 4 }), (dots) => {
      const { percent, ticks } = axisOf({ scale, rows: [{ dots }] });
      for (const dot of dots) expect(Math.abs(percent(dot) - 50)).toBeLessThan(50.001);
      expect(new Set(ticks.map(({ label }) => label)).size).toBe(ticks.length);
      expect(ticks.length).toBeLessThanOrEqual(6);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
