import { expect, test } from "vitest";
import { planTiming } from "../../src/features/lab/comparison/timing.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { expectValidRun } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";

test("only a variant far slower than the fastest of 32 bits writes fewer tokens", () => {
  const lengths = (tokens, ...speeds) => {
    const passed = speeds.map((speed, index) => ({
      roughTokensPerSecond: speed,
      quantized: index === 3,
    }));
    return planTiming(passed, tokens).map((one) => one.tokens);
  };
  expect(lengths(150, 10, 30, 50, 200)).toEqual([10, 150, 150, 150]);
  expect(lengths(150, 0.1, 50)).toEqual([8, 150]);
  expect(lengths(150, 200, 9000)).toEqual([150, 150]);
  expect(lengths(4, 0.1, 50)).toEqual([4, 4]);
});

test("a stored comparison opens in each format, and names no winner inside the noise", () => {
  const run = storedRun("lab");
  expectValidRun(run);
  const text = renderReport(run, "terminal");
  expect(text).toContain("gpt2_avx2_q8 is the fastest");
  expect(text.split("\n").filter((line) => line.length > 80)).toEqual([]);

  const [scalar, , , best] = run.variants;
  const twin = { ...best, name: "twin", fault: null };
  const fault = { kind: "compile-error", message: "<script>alert(1)</script>" };
  const broken = {
    ...scalar,
    name: "broken",
    correct: false,
    fault,
    speed: null,
    tokensPerSecond: null,
  };
  const html = renderReport({ ...run, variants: [scalar, best, twin, broken] }, "html");
  expect(html).toContain("is not proven faster than twin");
  expect(html).toContain("&#60;script&#62;alert(1)");
});
