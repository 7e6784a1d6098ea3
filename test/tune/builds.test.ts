import { describe, expect, test } from "vitest";
import { EMBEDDED, IK, NO_SERVER, OLD, RECENT } from "../../bench/simulator/builds.ts";
import { SCENARIOS, TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { roofline } from "../../bench/simulator/speed.ts";
import { fittingSeconds } from "../../bench/simulator/truth.ts";
import { changedSettings } from "../../src/engines/compare-settings.ts";
import { failureOf, finish, prepare, tune, warningIds } from "./simulated.ts";

const slowed = (factor) => (world, work) => factor * roofline(world, work);

describe.each([OLD, NO_SERVER, EMBEDDED, IK])("$id", (build) => {
  test.each(Object.keys(SCENARIOS))("fits %s with only the settings it has", async (name) => {
    for (const mode of ["quick", "thorough"]) {
      const run = await tune(name, { build, mode });
      const defaults = run.problem.engines[0].defaults(run.problem.model);
      const used = run.calls.flatMap((settings) => changedSettings(defaults, settings));
      // With one batch size and one thread count, the embedded engine moves each pair together.
      const allowed = [...build.settings, ...(build === EMBEDDED ? ["batch", "threadsBatch"] : [])];
      const own = used.filter((setting) => !(setting === "split" && build === EMBEDDED));
      expect(allowed).toEqual(expect.arrayContaining(own));
      expect(run.seconds).not.toBeNull();
      expect(run.winner.instrument).toBe((build.serving ?? build.probing).instrument);
    }
  });
});

test("an old build's baseline is the most layers that fit", async () => {
  const run = await tune("dense-too-large", { build: OLD });
  const { settings } = run.baseline.candidate;
  expect(settings.fa).toBe(false);
  expect(fittingSeconds(run, settings)).not.toBeNull();
  expect(fittingSeconds(run, { ...settings, ngl: settings.ngl + 1 })).toBeNull();
  expect(run.settings.fa).toBe(true);
});

describe("ik_llama.cpp's switches", () => {
  const tried = ({ trials }, name) => new Set(trials.map((trial) => trial.settings[name]));

  test("are searched when thorough, and their gains combine", async () => {
    const physics = (world, work) =>
      roofline(world, work) * (work.settings.rtr ? 0.7 : 1) * (work.settings.fmoe ? 1.2 : 1);
    const run = await tune("moe-long-prompts", { build: IK, mode: "thorough", physics });
    expect(tried(run, "amb")).toEqual(new Set([0, 256, 512]));
    expect(run.settings).toMatchObject({ rtr: true, fmoe: false });
  });

  test("leave out fused MoE on a dense model", async () => {
    const run = await tune("dense-too-large", { build: IK, mode: "thorough" });
    expect([tried(run, "fmoe"), tried(run, "rtr").size]).toEqual([new Set([null]), 2]);
  });

  test("keep their defaults when quick", async () => {
    const run = await tune("moe-long-prompts", { build: IK });
    expect(["fmoe", "rtr", "amb"].map((name) => tried(run, name).size)).toEqual([1, 1, 1]);
  });
});

describe("several engines", () => {
  async function tuneWith(first, ...others) {
    const simulation = await prepare("everything-fits", first);
    simulation.problem.engines.push(...others.map(simulation.engine));
    return finish(simulation);
  }

  test("give the fastest, against the defaults of the first", async () => {
    const run = await tuneWith(
      { physics: slowed(1.5) },
      { build: OLD, physics: slowed(2) },
      { build: IK },
    );
    expect(run.winner.candidate.engine.facts.id).toBe(IK.id);
    expect(run.baseline.candidate.engine.facts.id).toBe(RECENT.id);
    expect(run.settings).toMatchObject({ rtr: false, amb: 256 });
    expect(run.gain.verdict).toBe("faster");
  });

  test("are timed alike when one has no server", async () => {
    const run = await tuneWith({ physics: slowed(1.5) }, { build: NO_SERVER });
    expect([run.winner.instrument, run.baseline.instrument]).toEqual([
      "llama-bench",
      "llama-bench",
    ]);
  });

  test("go on without one that cannot load the model", async () => {
    const run = await tuneWith({ fault: () => failureOf("model") }, { build: OLD });
    expect(run.winner.candidate.engine.facts.id).toBe(OLD.id);
    expect(warningIds(run)).toContain("engine-failed-1");
  });
});

test.each([
  [1, 2, []],
  [1, 16, []],
  [4, 2, ["slow-build"]],
  [4, 16, ["slow-build"]],
])(
  "a build %i times as slow as embedded, on %i threads, warns of %j",
  async (factor, threads, ids) => {
    const build = { ...RECENT, defaults: { threads, threadsBatch: threads } };
    const simulation = await prepare(TWO_CORES, { build, physics: slowed(factor) });
    simulation.problem.reference = simulation.engine({ build: EMBEDDED });
    expect(warningIds(await finish(simulation))).toEqual(ids);
  },
);
