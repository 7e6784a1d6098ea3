import { describe, expect, test } from "vitest";
import { EMBEDDED, IK, OLD, RECENT } from "../../bench/simulator/builds.ts";
import { card, DESKTOP_CPU } from "../../bench/simulator/rig.ts";
import { SCENARIOS } from "../../bench/simulator/scenarios.ts";
import { bestSetting, trueSeconds } from "../../bench/simulator/truth.ts";
import { GIB, MIB } from "../../src/system/units.ts";
import { seeds, tune, warningIds, withGpus } from "./simulated.ts";

describe.each([RECENT, OLD, EMBEDDED, IK])("on $id", (build) => {
  test.each([4, 2.5, build.settings.includes("cpuOnly") ? 0.5 : 1.2])(
    "a device capped at %f GiB gives a winner that loads",
    async (gib) => {
      const capped = { ...card("RPC0", 64, 400, 50), holdsBytes: gib * GIB };
      const run = await tune(withGpus("everything-fits", [capped]), { build });
      expect(run.trials[0].status).toBe("out-of-memory");
      expect(run.seconds).not.toBeNull();
      expect(run.settings.ngl).toBeGreaterThanOrEqual(Math.floor((gib - 2.5) * 7));
    },
  );

  test.each([5, 64])("a %i GiB device slower than the CPU is left unused", async (gib) => {
    const software = { ...card("Vulkan0", gib, 12, 0.1), busBytesPerSecond: 5e9 };
    for (const seed of seeds(5)) {
      const run = await tune(withGpus("everything-fits", [software]), { build, seed });
      expect(run.settings).toMatchObject({ ngl: 0, cpuOnly: build.settings.includes("cpuOnly") });
      expect(warningIds(run)).not.toContain("memory-spill");
    }
  });

  test("a silent spill is found by its speed", async () => {
    const run = await tune("silent-spill", { build });
    expect(warningIds(run)).toContain("memory-spill");
    // The old build's best setting lies between what is known to hold and what is known to spill.
    expect(run.seconds / bestSetting(run).seconds).toBeLessThan(build === OLD ? 1.15 : 1.03);
  });
});

test("no spill is reported where there is none, even at 10% noise", async () => {
  for (const name of ["dense-too-large", "moe-long-prompts", "two-unequal-gpus"]) {
    const runs = await Promise.all(seeds(30).map((seed) => tune(name, { seed, noise: 0.1 })));
    expect(runs.filter((run) => warningIds(run).includes("memory-spill")).length).toBeLessThan(2);
  }
});

describe("two devices", () => {
  test.each([RECENT, OLD])("fill the faster first on $id", async (build) => {
    const { settings } = await tune("two-unequal-gpus", { build });
    expect(settings.split[1]).toBeGreaterThan(2 * settings.split[0]);
  });

  test("leave the slower idle when the other holds all", async () => {
    const gpus = [card("RPC0", 16, 100, 10), card("RPC1", 16, 500, 60)];
    expect((await tune(withGpus("everything-fits", gpus))).settings.split).toEqual([0, 33]);
  });

  test("leave out one that is slower than the CPU", async () => {
    const gpus = [card("CUDA0", 16, 590, 90), card("Vulkan0", 12, 15, 1)];
    expect((await tune(withGpus("two-unequal-gpus", gpus))).settings.split[1]).toBe(0);
  });

  test("back off only the one that ran out", async () => {
    const gpus = [
      { ...card("RPC0", 16, 500, 60), holdsBytes: 2.5 * GIB },
      card("RPC1", 16, 300, 30),
    ];
    const run = await tune(withGpus("everything-fits", gpus));
    expect(run.seconds).not.toBeNull();
    expect(run.settings.ngl).toBe(33);
  });
});

describe("the margin", () => {
  test.each([0, 400, 3000])("of %i MiB is kept", async (mib) => {
    for (const name of ["dense-too-large", "moe-long-prompts", "two-unequal-gpus"]) {
      const run = await tune(name, { marginBytes: mib * MIB });
      expect(run.seconds, name).not.toBeNull();
    }
  });

  test.each(["quick", "thorough"])("shows in %s mode what a tighter one gains", async (mode) => {
    const run = await tune("dense-too-large", { mode, minKv: "f16", noise: 0.005 });
    const { candidate, ratio } = run.alternatives.find(({ reason }) => reason === "tighter-margin");
    const truth = run.seconds / trueSeconds(run.world, candidate.settings, run.problem.workload);
    expect(ratio).toBeCloseTo(truth, 1);
  });
});

describe("when memory is short", () => {
  const small = (ramGib, ctx) => ({
    ...SCENARIOS["everything-fits"],
    rig: { cpu: { ...DESKTOP_CPU, ramBytes: ramGib * GIB }, gpus: [], startSeconds: 1 },
    ctx,
  });
  const options = (ctx) => ({ workload: { promptTokens: 512, genTokens: 128, depth: 0, ctx } });

  test("a smaller cache is used to fit", async () => {
    const run = await tune(small(8, 65_536), options(65_536));
    expect(run).toMatchObject({ baseline: null, settings: { ctk: "q8_0" } });
  });

  test("the error says which context and cache would fit, before any load", async () => {
    await expect(tune(small(8, 131_072), options(131_072))).rejects.toMatchObject({
      code: "nothing-fits",
      fix: "By the estimate, it fits with --ctx 32768, or with --min-kv q4_0.",
    });
  });
});
