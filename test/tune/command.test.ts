import { describe, expect, test } from "vitest";
import { FLAT, flatPhysics } from "../../bench/simulator/planted.ts";
import { TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { trueSeconds } from "../../bench/simulator/truth.ts";
import { best, failureOf, finish, prepare, seeds, tune } from "./simulated.ts";

const ONE_THREAD = { threads: 1, threadsBatch: 1 };
const secondsOf = ({ world, settings, problem }) => trueSeconds(world, settings, problem.workload);

describe.each([false, true])("screening in the server: %s", (screensInServer) => {
  test.each([
    [TWO_CORES, { ...ONE_THREAD, ubatch: 16, ngl: 13 }],
    [TWO_CORES, { batch: 8 }],
    ["dense-too-large", { ...ONE_THREAD, ngl: 10, ubatch: 16, fa: false }],
    ["moe-long-prompts", { ...ONE_THREAD, ngl: 49, ncmoe: 48, batch: 64, fa: false }],
    ["everything-fits", { ngl: 5, mmap: false }],
    ["two-unequal-gpus", { ngl: 30, split: [3, 1] }],
    ["silent-spill", { ngl: 49 }],
  ])("a poor command comes back proven faster, and near the best (%#)", async (scenario, given) => {
    const run = await tune(scenario, { given, screensInServer });
    expect(run.baseline.candidate).toMatchObject({ automatic: true, settings: given });
    expect(run.gain.verdict).toBe("faster");
    expect(secondsOf(run) / (await best(scenario)).seconds).toBeLessThan(1.1);
  });

  test.each([TWO_CORES, "dense-too-large", "moe-long-prompts", "two-unequal-gpus", "silent-spill"])(
    "a command that is already best comes back unchanged (%#)",
    async (scenario) => {
      const { settings: given } = await best(scenario);
      for (const seed of seeds(3)) {
        const run = await tune(scenario, { given, screensInServer, seed });
        expect(run.winner).toBe(run.baseline);
        expect(run.settings).toEqual(given);
      }
    },
  );
});

test("needless --no-mmap goes when mapping is faster", async () => {
  const physics = (world, work) => flatPhysics(world, work) * (work.settings.mmap ? 1 : 1.2);
  expect((await tune(FLAT, { physics, given: { mmap: false } })).settings.mmap).toBe(true);
});

test("a command that leaves the placement to the server is described by its report", async () => {
  const run = await tune("moe-long-prompts", { given: { threads: 5 } });
  expect(run.baseline.candidate.settings).toMatchObject({ threads: 5, ngl: 49 });
  expect(run.baseline.candidate.settings.ncmoe).toBeGreaterThan(0);
});

test("a command's tighter margin is the winner's allowance", async () => {
  const run = await tune("dense-too-large", { given: { ngl: 62, ...ONE_THREAD }, minKv: "f16" });
  expect(run.gain.verdict).toBe("faster");
  expect(run.settings.ngl).toBeGreaterThanOrEqual(62);
});

test("tensors that a command places by hand stay, and the rest is tuned", async () => {
  const pins = { ngl: 49, ncmoe: 0, cpuOnly: false, split: null, splitMode: "layer" };
  const run = await tune("moe-long-prompts", { given: {}, pins, unseen: { ncmoe: 48 } });
  for (const { settings } of run.trials) expect(settings).toMatchObject(pins);
  expect(run).toMatchObject({ settings: { ubatch: 4096 }, gain: { verdict: "faster" } });
});

describe("a quantised cache in the command", () => {
  const given = { ctk: "q8_0", ctv: "q8_0" };
  const faster = (gains) => (world, work) =>
    flatPhysics(world, work) / (gains[work.settings.ctv] ?? 1);

  test.each([
    [{}, "q8_0"],
    [{ f16: 1.04 }, "f16"],
    [{ q4_0: 1.04 }, "q8_0"],
    [{ q4_0: 1.3 }, "q4_0"],
  ])("with gains of %o ends as %s", async (gains, ctv) => {
    const run = await tune(FLAT, { given, minKv: "q4_0", noise: 0, physics: faster(gains) });
    expect(run.settings.ctv).toBe(ctv);
  });

  test("in one half does not admit it in the other", async () => {
    const physics = faster({ q8_0: 1.04 });
    expect((await tune(FLAT, { given: { ctk: "q8_0" }, noise: 0, physics })).settings.ctv).toBe(
      "f16",
    );
  });
});

test.each([
  ["crash", 2, "Fix it"],
  ["out-of-memory", 1, "already running"],
  ["setting", 1, "Fix it"],
])("a command that fails with %s is not rescued", async (kind, tries, fix) => {
  const simulation = await prepare("everything-fits", { given: {}, fault: () => failureOf(kind) });
  await expect(finish(simulation)).rejects.toMatchObject({
    code: "command-does-not-start",
    message: expect.stringContaining(`A ${kind}.`),
    fix: expect.stringContaining(fix),
  });
  expect(simulation.calls).toHaveLength(tries);
});
