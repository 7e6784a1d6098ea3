import { describe, expect, test } from "vitest";
import { EMBEDDED, NO_SERVER, OLD, RECENT } from "../../bench/simulator/builds.ts";
import { TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { failureOf, tune, warningIds, modelNamed, seeds } from "./simulated.ts";
import { disturbedTune, KILLED } from "../../bench/simulator/disturbed.ts";
import { FLAT } from "../../bench/simulator/planted.ts";

describe.each([
  ["crash", "failed"],
  ["timeout", "cut-off"],
])("one %s", (kind, status) => {
  test.each([
    ["dense-too-large", RECENT],
    ["dense-too-large", OLD],
    ["moe-long-prompts", NO_SERVER],
    ["silent-spill", RECENT],
    ["two-unequal-gpus", RECENT],
    [TWO_CORES, EMBEDDED],
  ])("at any measurement fails that trial alone (%#)", async (scenario, build) => {
    const options = { build, noise: 0, verify: "full" };
    const clean = await tune(scenario, options);
    for (const index of clean.calls.keys()) {
      const fault = (_settings, _tokens, call) => call === index && failureOf(kind);
      const run = await tune(scenario, { ...options, fault });
      const note = `measurement ${index}`;
      const statuses = run.trials.map((trial) => trial.status);
      const told = warningIds(run).some((id) => id === "no-standard" || id === "engine-died");
      expect(statuses.includes(status) || told, note).toBe(true);
      expect(statuses, note).not.toContain("running");
      expect(run.baseline, note).not.toBeNull();
      expect(run.filledContext, note).toBe(true);
      expect(run.seconds, note).not.toBeNull();
      expect(run.winner === run.baseline || run.gain.verdict === "faster", note).toBe(true);
    }
  });

  test.each([RECENT, OLD])("never lowers the offload on $id", async (build) => {
    const clean = await tune("everything-fits", { build });
    for (const index of clean.calls.keys()) {
      const fault = (_settings, _tokens, call) => call === index && failureOf(kind);
      const run = await tune("everything-fits", { build, fault });
      expect(new Set(run.calls.map((settings) => settings.ngl))).toEqual(new Set([33]));
    }
  });
});

test("a setting that always crashes does not win", async () => {
  const fault = ({ ubatch }) => ubatch === 4096 && failureOf("crash");
  const run = await tune("moe-long-prompts", { fault });
  expect(run.settings.ubatch).toBe(2048);
  expect(run.trials.find((trial) => trial.status === "failed").failure.message).toBe("A crash.");
});

test("defaults that always crash leave a winner and no gain", async () => {
  const run = await tune("everything-fits", { fault: ({ fa }) => fa && failureOf("crash") });
  expect(run).toMatchObject({ baseline: null, gain: null, settings: { fa: false, ngl: 33 } });
});

test.each(["model", "engine", "crash"])("a %s failure of every load is an error", async (kind) => {
  const offloads = new Set();
  const fault = ({ ngl }) => offloads.add(ngl) && failureOf(kind);
  await expect(tune("everything-fits", { fault })).rejects.toMatchObject({
    code: "model-does-not-load",
  });
  expect([...offloads]).toEqual([33]);
});

describe("verifying in full", () => {
  test("backs off a winner that runs out of memory deep in a prompt", async () => {
    const deep = { ...failureOf("out-of-memory"), buffer: "compute" };
    const fault = ({ ubatch }, tokens) => tokens > 8192 && ubatch > 2048 && deep;
    const run = await tune("moe-long-prompts", { verify: "full", fault });
    expect(run).toMatchObject({ filledContext: true, settings: { ubatch: 2048 } });
    expect(run.gain.verdict).toBe("faster");
  });

  test("gives up defaults that do so", async () => {
    const fault = ({ ngl }, tokens) => tokens > 2048 && ngl > 30 && failureOf("out-of-memory");
    const run = await tune("everything-fits", { verify: "full", fault });
    expect(run).toMatchObject({ filledContext: true, baseline: null, gain: null });
    expect(run.settings.ngl).toBeGreaterThan(24);
  });

  test("is off by default", async () => {
    expect((await tune("everything-fits")).filledContext).toBe(false);
  });
});

test("one kill or one pause, at a random moment, never costs a planted gain", async () => {
  const model = await modelNamed(FLAT.model);
  for (const seed of seeds(40)) {
    const { struck, gain } = await disturbedTune(model, seed);
    expect([struck, gain.verdict], `seed ${seed}`).toEqual([true, "faster"]);
    expect(gain.high / gain.low, `seed ${seed}`).toBeLessThan(1.4);
  }
});

test.for(["everything-fits", "dense-too-large"])(
  "one kill never backs off the offload of %s",
  async (scenario) => {
    const clean = await tune(scenario, { noise: 0 });
    for (const index of clean.calls.keys()) {
      const fault = (_settings, _tokens, call) => call === index && KILLED;
      const run = await tune(scenario, { noise: 0, fault });
      expect(run.settings, `measurement ${index}`).toEqual(clean.settings);
      expect(warningIds(run)).toContain("engine-died");
    }
  },
);
