import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { figureName } from "../../src/features/microbench/benchmarks/names.ts";
import { pairBetween, pairWithin, judge } from "../../src/runs/gate/judge.ts";
import { classifyOutliers } from "../../src/measure/stats/outliers.ts";
import { summarise } from "../../src/measure/stats/summary.ts";
import { expectValidRun, llamatach } from "../cli/llamatach.ts";
import { openPage, PHONE } from "../support/browser.ts";
import { tempFolder } from "../support/folders.ts";
import { placeLibrary } from "./libraries.ts";

const RULES = { threshold: 0.05, strict: false };
const MACHINE = { cpu: "a CPU", threads: 2, memoryBytes: null, gpus: [] };
const around = (centre, phase = 0) =>
  Array.from({ length: 10 }, (_, at) => centre * (1 + 0.02 * Math.sin(at + phase)));
const figure = (name, samples, remeasured = 0) => ({
  name,
  unit: "nanoseconds",
  better: "lower",
  ...summarise(samples, true),
  remeasured,
});
const kernels = (...figures) => ({ isKernels: true, figures, facts: [], machine: MACHINE });
const side = (one, machineSpeed = 1) => ({
  subjects: [kernels(one)],
  reference: [figure("compute", around(machineSpeed))],
});
const rowOf = (pairing) => judge([pairing], RULES).rows[0];

describe("the gate's rules for kernels", () => {
  test.for([
    [200, "regressed", null],
    [100, "undecided", "not-repeated"],
  ])("a loss that is measured again at %d", ([again, outcome, reason]) => {
    const now = figure("k", [...around(200, 1), ...around(again, 2)], 10);
    expect(rowOf(pairBetween(side(figure("k", around(100))), side(now)))).toMatchObject({
      outcome,
      reason,
    });
    const rival = figure("k", [...around(100), ...around(100)], 10);
    expect(rowOf(pairWithin([kernels(rival), kernels(now)]))).toMatchObject({ outcome, reason });
  });

  test.for([
    [140, "undecided", "machine-moved"],
    [500, "regressed", null],
  ])("on a machine that has lost a fifth of its speed, a time of %d", ([time, outcome, reason]) => {
    const pairing = pairBetween(
      side(figure("k", around(100))),
      side(figure("k", around(time)), 0.8),
    );
    expect(rowOf(pairing)).toMatchObject({ outcome, reason });
  });

  test("a matrix from memory is never held against one in the cache", () => {
    const named = (place) => figureName({ name: "matvec/q4_K", shape: [4096, 1024], place });
    const sides = ["cache", "memory"].map((place) => side(figure(named(place), around(100))));
    expect(pairBetween(...sides).pairs).toEqual([]);
  });

  test("outliers are classed by Tukey's fences", () => {
    const body = [10, 10, 10, 10, 11, 11, 12, 12, 12, 12];
    expect(classifyOutliers([1, 6, ...body, 16, 19, 40])).toEqual({
      lowSevere: 1,
      lowMild: 1,
      highMild: 1,
      highSevere: 2,
    });
  });
});

test("the x64 library in place of the AVX2 one trips the gate, and the page shows it", async (context) => {
  const cli = llamatach();
  const build = placeLibrary(context, "haswell");
  // The best of three is over five times as slow, which no noise hides.
  const args = ["microbench", "vec_dot/(q5_0|q3_K|f16) .* cache", "--engine", build, "--runs", "6"];
  const base = await cli.json(args, "--save-baseline", "main");
  placeLibrary(context, "x64", build);
  const file = join(tempFolder(), "kernels.html");
  const { status, stdout } = await cli.run(
    args,
    "--baseline",
    "main",
    "--fail-on-regression",
    "-o",
    file,
  );
  expect(status, stdout).toBe(1);
  expect(stdout).toMatch(/^Gate failed: vec_dot\//);
  expect(stdout).toMatch(/SIMD: .*avx2[^]*-> none/);
  expect(stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);

  const run = cli.stored().find(({ id }) => id !== base.id);
  expectValidRun(run);
  const lost = run.benchmarks.findIndex(({ remeasured }) => remeasured === 6);
  expect(run.benchmarks[lost]).toMatchObject({
    baseSamples: base.benchmarks[lost].samples,
    history: [base.benchmarks[lost].median],
  });
  expect((await cli.json("compare", "main", run.id)).rows).toEqual(run.rows);

  const { page, problems } = await openPage(context, file, { viewport: PHONE });
  await page.getByRole("link", { name: "q5_0" }).click();
  expect(await page.locator(":target h3").allTextContents()).toEqual([
    "Distribution",
    "Change",
    "History",
  ]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);
  expect(problems).toEqual([]);
});

test("two builds take turns, and the second is held against the first", async (context) => {
  const engines = ["haswell", "x64"].flatMap((variant) => [
    "--engine",
    placeLibrary(context, variant),
  ]);
  const { status, stdout } = await llamatach().run(
    "microbench",
    "vec_dot/q5_0 .* cache",
    engines,
    "--runs",
    "5",
    "--fail-on-regression",
    "--json",
  );
  expect(status).toBe(1);
  expect(JSON.parse(stdout).rows).toMatchObject([
    { name: "vec_dot/q5_0 512Ki", paired: true, outcome: "regressed" },
  ]);
});
