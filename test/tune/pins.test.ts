import { describe, expect, test } from "vitest";
import { EMBEDDED, OLD } from "../../bench/simulator/builds.ts";
import { FLAT, flatPhysics } from "../../bench/simulator/planted.ts";
import { TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { trueSeconds } from "../../bench/simulator/truth.ts";
import { GIB } from "../../src/system/units.ts";
import { failureOf, tune } from "./simulated.ts";

const everySetting = ({ trials, alternatives, winner, baseline }) => [
  ...trials.map((trial) => trial.settings),
  ...[...alternatives, winner, baseline].flatMap((one) => one?.candidate.settings ?? []),
];

describe.each(["quick", "thorough"])("in %s mode", (mode) => {
  test.each([
    ["dense-too-large", { ngl: 40 }],
    ["dense-too-large", { ngl: 0 }],
    ["dense-too-large", { ctk: "q8_0", ctv: "q8_0", fa: true }],
    ["dense-too-large", { ubatch: 1024, mmap: false }],
    ["moe-long-prompts", { ncmoe: 40 }],
    ["moe-long-prompts", { ngl: 49, threads: 3, threadsBatch: 3 }],
    ["moe-long-prompts", { batch: 256 }],
    ["silent-spill", { fa: false, cpuOnly: false }],
    ["two-unequal-gpus", { split: [1, 1] }],
    ["two-unequal-gpus", { splitMode: "row" }],
    ["everything-fits", { cpuOnly: true }],
  ])("%s keeps %o throughout", async (name, pins) => {
    const run = await tune(name, { pins, mode });
    for (const settings of [...everySetting(run), ...run.calls]) {
      expect(settings).toMatchObject(pins);
      expect(settings.ubatch).toBeLessThanOrEqual(settings.batch);
    }
    expect(run.baseline.candidate.automatic).toBe(false);
    expect(run.seconds).not.toBeNull();
  });
});

test("a pinned micro-batch raises the batch, and the baseline sits on its own edge", async () => {
  const { baseline } = await tune("moe-long-prompts", { pins: { ubatch: 4096 } });
  expect(baseline.candidate.settings).toMatchObject({ batch: 4096, ngl: 49 });
  expect(baseline.candidate.settings.ncmoe).toBeLessThan(48);
});

test("the settings that are not pinned are still tuned", async () => {
  const run = await tune(TWO_CORES, { build: EMBEDDED, pins: { ubatch: 256 } });
  expect(run).toMatchObject({ settings: { threads: 2 }, gain: { verdict: "faster" } });
});

test("a pinned placement that takes the margin loads, and its use is the allowance", async () => {
  const run = await tune("dense-too-large", { pins: { ngl: 62 } });
  expect(run.baseline.candidate.settings.ngl).toBe(62);
  expect(trueSeconds(run.world, run.settings, run.problem.workload)).not.toBeNull();
});

test("a pin that cannot load is named in the error", async () => {
  const tuning = tune("silent-spill", {
    build: OLD,
    pins: { ngl: 49 },
    fault: () => failureOf("out-of-memory"),
  });
  await expect(tuning).rejects.toMatchObject({
    code: "pin-does-not-load",
    message: expect.stringContaining("ngl=49"),
  });
});

test("reserved memory comes off the first device", async () => {
  const plain = await tune("dense-too-large", { build: OLD });
  const run = await tune("dense-too-large", { build: OLD, reservedBytes: 3 * GIB });
  expect(run.seconds).not.toBeNull();
  expect(run.settings.ngl).toBeLessThan(plain.settings.ngl - 5);
  expect(run.trials.map((trial) => trial.status)).not.toContain("out-of-memory");
});

describe("weights", () => {
  // Without flash attention, prompts are twice as fast and generation a third slower.
  const physics = (world, work) =>
    flatPhysics(world, work) *
    (work.settings.fa ? 1 : { prompt: 0.5, generation: 1.5 }[work.phase]);

  test("decide a trade between the phases, and the gain is in their terms", async () => {
    const run = await tune(FLAT, { physics, noise: 0, weights: { pp: 0.7, tg: 0.3 } });
    expect(run.settings.fa).toBe(false);
    expect(run.gain.ratio).toBeCloseTo(2 ** 0.7 / 1.5 ** 0.3, 1);
  });

  test.each([{ pp: 0.1, tg: 0.9 }, null])("of %o decline it", async (weights) => {
    expect((await tune(FLAT, { physics, noise: 0, weights })).settings.fa).toBe(true);
  });
});
