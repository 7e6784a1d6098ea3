import { median } from "simple-statistics";
import { describe, expect, test } from "vitest";
import { SCENARIOS, SLOW_LOADS, TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { forecast } from "../../src/features/tune/search/forecast.ts";
import { failureOf, finish, prepare, seeds, tune, warningIds } from "./simulated.ts";

const POOR = { threads: 2, threadsBatch: 2, ubatch: 16 };

async function dryRun(scenario, options) {
  const simulation = await prepare(scenario, options);
  return { ...simulation, foretold: await forecast(simulation.problem, simulation.control) };
}

describe("a dry run", () => {
  test.each([
    [TWO_CORES, {}],
    [TWO_CORES, { mode: "thorough" }],
    [TWO_CORES, { given: { threads: 1, threadsBatch: 1, ubatch: 16 }, screensInServer: true }],
    ["dense-too-large", {}],
    [SLOW_LOADS, { budgetSeconds: 2700 }],
  ])(
    "loads once, and is usually within 30 percent of the time taken (%#)",
    async (scenario, options) => {
      const errors = [];
      for (const seed of seeds(3)) {
        const { foretold, calls } = await dryRun(scenario, { ...options, seed });
        const { machine } = await tune(scenario, { ...options, seed });
        expect(foretold.seconds.low).toBeLessThan(machine.seconds);
        expect(foretold.seconds.high).toBeGreaterThan(machine.seconds);
        expect(calls).toHaveLength(1);
        errors.push(Math.abs(foretold.seconds.expected / machine.seconds - 1));
      }
      expect(median(errors)).toBeLessThan(0.3);
    },
  );

  test("leaves a journal that the tune resumes from", async () => {
    const whole = await tune("dense-too-large", { noise: 0 });
    const dry = await dryRun("dense-too-large", { noise: 0 });
    const resumed = await prepare("dense-too-large", { noise: 0 });
    resumed.control.journal = dry.control.journal;
    expect((await finish(resumed)).calls).toHaveLength(whole.calls.length - 1);
  });

  test("looks again after a cold load, and journals only the first", async () => {
    const rig = { ...TWO_CORES.rig, startSeconds: 20 };
    const fault = () => void Object.assign(rig, TWO_CORES.rig);
    const { foretold, calls, control } = await dryRun({ ...TWO_CORES, rig }, { fault });
    expect([calls.length, Object.keys(control.journal).length]).toEqual([2, 1]);
    expect(foretold.loadSeconds).toBeLessThan(2);
  });

  test("plans fewer pairs and no more time than a short budget allows", async () => {
    const { foretold } = await dryRun(SLOW_LOADS, { given: POOR, budgetSeconds: 2700 });
    expect(foretold.pairs).toBe(2);
    expect(foretold.loads).toBeLessThan(9);
    expect(foretold.seconds.high).toBeLessThanOrEqual(2700);
  });

  test("fails as the tune would", async () => {
    const dry = dryRun(TWO_CORES, { given: {}, fault: () => failureOf("crash") });
    await expect(dry).rejects.toMatchObject({ code: "command-does-not-start" });
  });
});

describe.each([false, true])("with five-minute loads, screening in the server: %s", (inServer) => {
  const tuneFor = (minutes) =>
    tune(SLOW_LOADS, { given: POOR, screensInServer: inServer, budgetSeconds: 60 * minutes });

  test.each([13, 20, 30, 45, 60, 90, 150])(
    "%i minutes are kept, and mend a poor command",
    async (minutes) => {
      const run = await tuneFor(minutes);
      const { settings } = (run.bestSoFar ?? run.winner).candidate;
      expect(run.machine.seconds).toBeLessThan(60 * minutes);
      expect(settings.threadsBatch).toBeGreaterThanOrEqual(8);
      expect(run.winner === run.baseline).toBe(run.gain.verdict !== "faster");
      expect(run.gain.verdict === "faster").toBe(run.gain.low > 1);
    },
  );

  test("fewer pairs are labelled as weaker evidence", async () => {
    expect(warningIds(await tuneFor(45))).toEqual(
      expect.arrayContaining(["dear-loads", "few-pairs"]),
    );
  });

  test("no pair at all gives the best so far, unconfirmed", async () => {
    const run = await tuneFor(13);
    expect(run.gain).toMatchObject({ verdict: "inconclusive", low: null });
    expect(run.bestSoFar.ratio).toBeGreaterThan(2);
    expect(warningIds(run)).toContain("unconfirmed");
  });
});

test("a cold first load does not swell the time left", async () => {
  const { rig: warm, ...scenario } = SCENARIOS["everything-fits"];
  const rig = { ...warm, startSeconds: 8 };
  const fault = () => void Object.assign(rig, warm);
  const { events, machine } = await tune({ ...scenario, rig }, { fault });
  const { at, seconds } = events.find((event) => event.type === "time-left" && event.at > 0);
  expect((at + seconds) / machine.seconds).toBeLessThan(2);
});

test("a context of 65536 with experts on the CPU finds the large micro-batch", async () => {
  const run = await tune({ ...SCENARIOS["moe-long-prompts"], ctx: 65_536 });
  expect(run.settings.ubatch).toBeGreaterThanOrEqual(2048);
  expect(run.gain.verdict).toBe("faster");
});
