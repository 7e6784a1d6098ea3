import { median } from "simple-statistics";
import { describe, expect, test } from "vitest";
import { EMBEDDED, RECENT } from "../../bench/simulator/builds.ts";
import { FLAT, flatPhysics, PLANTS, plantedPhysics } from "../../bench/simulator/planted.ts";
import { SCENARIOS, TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { roofline } from "../../bench/simulator/speed.ts";
import { trueSeconds } from "../../bench/simulator/truth.ts";
import { Timer, workloadProbes } from "../../src/measure/timer.ts";
import { best, prepare, seeds, tune, warningIds } from "./simulated.ts";

const NAMES = Object.keys(SCENARIOS);
const tuneSeeds = (count, scenario, options) =>
  Promise.all(seeds(count).map((seed) => tune(scenario, { ...options, seed })));
const distinct = ({ trials }) => new Set(trials.map((t) => JSON.stringify(t.settings))).size;

describe.each(NAMES)("%s", (name) => {
  test.each(["quick", "thorough"])("%s ends near the best setting, and fits", async (mode) => {
    const runs = await tuneSeeds(7, name, { mode });
    expect(runs.map((run) => run.seconds)).not.toContain(null);
    expect(median(runs.map((run) => run.seconds)) / (await best(name)).seconds).toBeLessThan(1.03);
    for (const run of runs) {
      expect(run.trials.map((trial) => trial.status)).not.toContain("running");
      expect(run.standard.tg.length).toBeGreaterThanOrEqual(3);
    }
  });

  test("quick tries about 10 settings and thorough about 25", async () => {
    const [quick, thorough] = [await tune(name), await tune(name, { mode: "thorough" })];
    expect(distinct(quick)).toBeGreaterThanOrEqual(8);
    expect(distinct(quick)).toBeLessThanOrEqual(name === "silent-spill" ? 18 : 14);
    expect(distinct(thorough)).toBeGreaterThanOrEqual(20);
    expect(distinct(thorough)).toBeLessThanOrEqual(35);
  });

  test("at 10% noise the winner fits and is no slower than the defaults", async () => {
    const { baseline } = await tune(name, { noise: 0 });
    const { promptTokens, genTokens } = (await tune(name)).problem.workload;
    const defaults = promptTokens / baseline.runs[0].pp + genTokens / baseline.runs[0].tg;
    for (const run of await tuneSeeds(15, name, { noise: 0.1 })) {
      expect(run.seconds).not.toBeNull();
      expect(run.seconds).toBeLessThan(1.05 * defaults);
    }
  });

  test.each(["quick", "thorough"])("%s tells the time left from the start", async (mode) => {
    const { events, machine } = await tune(name, { mode });
    const [first, ...later] = events
      .filter((event) => event.type === "time-left")
      .map(({ at, seconds }) => ({
        at,
        error: Math.abs(Math.log((at + seconds) / machine.seconds)),
      }));
    expect(first.at).toBe(0);
    expect(first.error).toBeLessThan(Math.log(3));
    expect(median(later.map(({ error }) => error))).toBeLessThan(Math.log(1.4));
  });
});

describe("claims", () => {
  test.each([0.03, 0.1])("are rare where no setting differs, at noise %f", async (noise) => {
    const runs = await tuneSeeds(100, FLAT, { noise, physics: flatPhysics });
    const claims = runs.filter((run) => run.gain.verdict === "faster");
    expect(claims.length).toBeLessThanOrEqual(5);
    expect(runs.filter((run) => run.winner !== run.baseline)).toEqual(claims);
  });

  test.each(PLANTS)("find a 10% gain planted in $name", async (plant) => {
    const runs = await tuneSeeds(20, FLAT, { physics: plantedPhysics(plant, 1.1) });
    const proven = runs.filter((run) => run.gain.verdict === "faster" && plant.holds(run.settings));
    expect(proven.length).toBeGreaterThanOrEqual(16);
  });

  test.each([
    ["quick", 5],
    ["thorough", 8],
  ])("rest in %s mode on %i pairs in alternating order", async (mode, pairs) => {
    const run = await tune(TWO_CORES, { mode, build: EMBEDDED });
    expect([run.winner.runs.length, run.baseline.runs.length]).toEqual([pairs, pairs]);
    const order = run.calls.slice(-2 * pairs).map((s) => (s.threads === 4 ? "A" : "B"));
    expect(order.join("")).toBe("BAAB".repeat(4).slice(0, 2 * pairs));
  });

  test("understate the gain over a baseline that was timed briefly", async () => {
    const run = await tune("moe-long-prompts", { noise: 0 });
    const { workload } = run.problem;
    expect(run.baseline.workload.promptTokens).toBeLessThan(workload.promptTokens);
    expect(run.baseline.workload.depth).toBe(workload.depth);
    const truth = trueSeconds(run.world, run.baseline.candidate.settings, workload) / run.seconds;
    expect(run.gain.ratio).toBeLessThan(1.002 * truth);
    expect(run.gain.ratio).toBeGreaterThan(0.95 * truth);
  });
});

describe("a smaller cache", () => {
  const faster = (gains) => (world, work) =>
    flatPhysics(world, work) / (gains[work.settings.ctk] ?? 1);
  const reasons = ({ alternatives }) =>
    alternatives.map(({ reason, candidate }) => `${reason} ${candidate.settings.ctk}`);

  test("is measured in every type, and loses when it gains under 5%", async () => {
    const run = await tune(FLAT, { noise: 0, physics: faster({ q8_0: 1.04 }) });
    expect(new Set(run.trials.map((trial) => trial.settings.ctv)).size).toBe(3);
    expect(run.settings.ctk).toBe("f16");
  });

  test.each([
    ["f16", "f16", ["below-min-kv q8_0", "below-min-kv q4_0"]],
    ["q8_0", "q8_0", ["below-min-kv q4_0"]],
    ["q4_0", "q4_0", []],
  ])("with --min-kv %s wins as %s", async (minKv, type, alternatives) => {
    const run = await tune(FLAT, { minKv, noise: 0.01, physics: faster({ q8_0: 1.3, q4_0: 1.7 }) });
    expect(run.settings.ctk).toBe(type);
    expect(reasons(run)).toEqual(alternatives);
  });
});

test("on two cores, oversubscribed defaults cost little and end at two threads", async () => {
  const slower = (world, work) => roofline(world, work) * (work.settings.threads > 2 ? 3 : 1);
  for (const physics of [roofline, slower]) {
    const run = await tune(TWO_CORES, { build: EMBEDDED, physics });
    expect(run.settings.threads).toBe(2);
    expect(run.gain.verdict).toBe("faster");
    expect(run.machine.seconds).toBeLessThan(130);
  }
});

test("a machine that slows under way gets a warning", async () => {
  let work = 0;
  const physics = (world, item) => flatPhysics(world, item) * 1.01 ** work++;
  const planted = (world, item) => physics(world, item) / (item.settings.fa ? 1 : 1.5);
  expect(warningIds(await tune(FLAT, { noise: 0, physics: planted }))).toContain("drift");
});

test.each([EMBEDDED, RECENT])("on $id the search takes under a fifth of a grid", async (build) => {
  const { machine, problem } = await prepare(TWO_CORES, { build });
  const [engine] = problem.engines;
  const timer = new Timer(engine, problem.model);
  const attention = [{ fa: false }, { fa: false, ctk: "q8_0" }, {}, { ctk: "q8_0", ctv: "q8_0" }];
  for (const threads of [1, 2]) {
    for (const ubatch of [128, 192, 256, 384, 448, 512]) {
      for (const change of attention) {
        const sizes = { threads, threadsBatch: threads, ubatch };
        const settings = { ...engine.defaults(problem.model), ...sizes, ...change };
        const probes = workloadProbes(settings, problem.workload, 1).map((one) => ({
          ...one,
          timeoutMs: Infinity,
        }));
        await timer.sample(probes, problem.workload.ctx, { loadTimeoutMs: Infinity });
      }
    }
  }
  const runs = await tuneSeeds(20, TWO_CORES, { build });
  expect(Math.max(...runs.map((run) => run.spent.search))).toBeLessThan(machine.seconds / 5);
});
