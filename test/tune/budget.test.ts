import { describe, expect, test } from "vitest";
import { DRAFTING, RECENT } from "../../bench/simulator/builds.ts";
import { DRAFTING_SCENARIOS, draftingOptions } from "../../bench/simulator/drafting-scenarios.ts";
import { finish, modelNamed, prepare, warningIds } from "./simulated.ts";

const OTHER_MAKE = {
  ...RECENT,
  id: "/other",
  traits: { ...RECENT.traits, ownDefaults: true },
  defaults: { ...RECENT.defaults, ngl: 99, fa: false, ubatch: 64 },
};

describe.each(["code-fits", "mtp-mixed"])("%s", (name) => {
  const scenario = DRAFTING_SCENARIOS[name];
  const prepared = async (options) =>
    prepare(scenario, { ...(await draftingOptions(scenario, modelNamed)), ...options });
  const tune = async (budgetSeconds) => finish(await prepared({ budgetSeconds }));

  async function race(budgetSeconds) {
    const simulation = await prepared({ budgetSeconds, build: OTHER_MAKE });
    simulation.problem.engines.push(simulation.engine({ build: DRAFTING }));
    return finish(simulation);
  }

  test("the budget that is advised after a short one proves the gain", async () => {
    const short = await tune(30);
    expect(short.gain.verdict).toBe("inconclusive");
    const again = await tune(short.budgetForProofSeconds);
    expect([again.gain.verdict, again.budgetForProofSeconds]).toEqual(["faster", null]);
  });

  test("two engines are compared before either is tuned, and both with the advised budget", async () => {
    const short = await race(120);
    expect(short.trials.map(({ stage }) => stage)).toEqual(["defaults", "defaults"]);
    expect(short.switching.move.runs.length).toBeGreaterThanOrEqual(3);
    expect(warningIds(short)).toContain("engines-untuned");

    const again = await race(short.budgetForProofSeconds);
    const searched = again.trials.filter(
      ({ stage, status }) => stage !== "defaults" && status === "ok",
    );
    expect(new Set(searched.map(({ engine }) => engine)).size).toBe(2);
    expect(again.switching.move.runs.length).toBeGreaterThanOrEqual(5);
    expect(again.budgetForProofSeconds).toBeNull();
  });
});
