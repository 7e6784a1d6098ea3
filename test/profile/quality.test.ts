import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { assessQuality, usesGpu } from "../../src/features/profile/analysis/quality.ts";
import { counterReading } from "../../src/features/profile/analysis/counter-reading.ts";
import { defaultFrequency } from "../../src/features/profile/recorders/perf/sampler.ts";
import { llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";

const DWARF = { tool: "perf", frequency: 251, callGraph: "dwarf", kernel: false };

/** Stacks as `outer;inner`, where `[x]` is a frame with no name in the library x. */
function profileOf(counts, lostSamples = 0) {
  const names = [...new Set(Object.keys(counts).flatMap((stack) => stack.split(";")))];
  const frames = names.map((name) => {
    const library = /^\[(.*)\]$/.exec(name)?.[1];
    return { name, library: library ?? "app", known: !library };
  });
  const stacks = Object.entries(counts).map(([stack, samples]) => {
    const path = stack.split(";").map((name) => names.indexOf(name));
    return { frames: path, thread: 0, phase: null, samples, weight: samples };
  });
  return { event: "cycles", frames, threads: ["app 1"], stacks, binaries: [], lostSamples };
}

test.for([
  ["a sound profile", { "_start;main;dot": 500, "clone3;start_thread;dot": 500 }, 0, {}, []],
  ["a stripped C library", { "[libc.so.6];work;dot": 1000 }, 0, {}, []],
  [
    "OpenMP's nameless spin",
    { "_start;[libgomp.so.1]": 400, "_start;dot": 600 },
    0,
    { unknownShare: 0.4 },
    [],
  ],
  [
    "V8's own code",
    { "[perf-12.map];Builtins_LoadIC": 200, "_start;dot": 800 },
    0,
    { brokenShare: 0.2 },
    [],
  ],
  [
    "a stripped program",
    { "_start;[app]": 300, "_start;dot": 700 },
    0,
    { unknownShare: 0.3 },
    ["unknown-frames"],
  ],
  [
    "cut stacks",
    { "work;dot": 250, "_start;dot": 750 },
    0,
    { brokenShare: 0.25 },
    ["broken-stacks"],
  ],
  ["lost samples", { "_start;dot": 900 }, 100, { lostShare: 0.1 }, ["lost-samples"]],
  ["a short run", { "_start;dot": 100 }, 0, { margin: expect.closeTo(0.098, 6) }, ["few-samples"]],
])("%s", ([, counts, lost, expected, ids]) => {
  const profile = profileOf(counts, lost);
  const { quality, warnings } = assessQuality(profile, profile, DWARF);
  expect(quality).toMatchObject(
    Object.assign({ unknownShare: 0, brokenShare: 0, lostShare: 0 }, expected),
  );
  expect(warnings.map(({ id }) => id)).toEqual(ids);
});

test("what a source does not say is unknown, and not zero", () => {
  const profile = profileOf({ dot: 1000 }, null);
  for (const recorder of [null, { ...DWARF, callGraph: "none" }])
    expect(assessQuality(profile, profile, recorder).quality).toMatchObject({
      brokenShare: null,
      lostShare: null,
    });
});

test("time in a GPU's driver marks a program as running there", () => {
  expect(usesGpu(profileOf({ "main;[libcuda.so.1]": 80, "main;dot": 20 }))).toBe(true);
  expect(usesGpu(profileOf({ "main;[libcuda.so.1]": 5, "main;dot": 95 }))).toBe(false);
});

test.for([
  [{ cycles: 1000, instructions: 3100, "cache-misses": 1 }, "compute"],
  [{ cycles: 1000, instructions: 600, "cache-misses": 12 }, "memory"],
  [{ cycles: 1000, instructions: 600, "LLC-load-misses": 12 }, "memory"],
  [{ cycles: 1000, instructions: 600, "cache-misses": 0 }, null],
  [{ cycles: null, instructions: null }, null],
])("the counters %j suggest %s", ([values, bound]) => {
  const counters = Object.entries(values).map(([name, value]) => ({
    name,
    value,
    reason: value === null ? "no PMU" : null,
  }));
  const reading = counterReading({ counters });
  expect(reading.bound).toBe(bound);
  const ipc = values.cycles
    ? { value: (values.instructions / 1000).toFixed(2) }
    : { value: null, reason: "no PMU" };
  expect(reading.rates[0]).toMatchObject(ipc);
});

test("a long run is sampled less often, so that its stacks fit a disk", () => {
  expect(defaultFrequency("dwarf", 400) * 400 * 65_536).toBeLessThan(2 ** 30);
  expect(defaultFrequency("fp", 400)).toBe(defaultFrequency("fp"));
});

test("a stored profile still opens, in any of its phases", async () => {
  const path = new URL("../fixtures/runs/profile.json", import.meta.url).pathname;
  const stored = JSON.parse(readFileSync(path, "utf8"));
  const cli = llamatach({}, tempFolder());
  const again = await cli.json("profile", "--from", path, "--phase", "prompt,generation");
  expect([again.samples, again.hotspots[0].name]).toEqual([
    stored.samples,
    stored.hotspots[0].name,
  ]);
  const load = await cli.json("profile", "--from", path, "--phase", "load");
  expect([load.phases, load.samples === stored.samples, cli.stored()]).toEqual([
    ["load"],
    false,
    [],
  ]);
});
