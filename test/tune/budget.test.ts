import { describe, expect, test, vi } from "vitest";
import { DRAFTING, RECENT } from "../../bench/simulator/builds.ts";
import { DRAFTING_SCENARIOS, draftingOptions } from "../../bench/simulator/drafting-scenarios.ts";
import { finish, modelNamed, prepare, warningIds } from "./simulated.ts";

const OTHER_MAKE = {
  ...RECENT,
  id: "/other",
  traits: { ...RECENT.traits, ownDefaults: true },
  defaults: { ...RECENT.defaults, ngl: 99, fa: false, ubatch: 64 },
};

/** Two makes of engine are timed by the client, whose clock must be the simulated one. */
function finishRace(simulation) {
  const clock = vi.spyOn(performance, "now");
  clock.mockImplementation(() => 1000 * simulation.machine.seconds);
  return finish(simulation).finally(() => clock.mockRestore());
}

describe.each(["code-fits", "mtp-mixed"])("%s", (name) => {
  const scenario = DRAFTING_SCENARIOS[name];
  const prepared = async (options) =>
    prepare(scenario, { ...(await draftingOptions(scenario, modelNamed)), ...options });
  const tune = async (budgetSeconds) => finish(await prepared({ budgetSeconds }));

  async function race(budgetSeconds) {
    const simulation = await prepared({ budgetSeconds, build: OTHER_MAKE });
    simulation.problem.engines.push(simulation.engine({ build: DRAFTING }));
    return finishRace(simulation);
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

test("a smaller cache on the engine that lost is not offered as faster than the winner", async () => {
  const scenario = DRAFTING_SCENARIOS["code-fits"];
  const physics = (_, { phase, tokens, checks, settings }) =>
    (tokens * (phase === "generation" && !checks ? 0.03 : 0.002)) /
    (settings.ctk === "f16" ? 1 : 1.07);
  const tune = async (...others) => {
    const options = { physics, noise: 0, build: OTHER_MAKE };
    const simulation = await prepare(scenario, {
      ...(await draftingOptions(scenario, modelNamed)),
      ...options,
    });
    const twiceAsFast = (...work) => physics(...work) / 2;
    for (const build of others)
      simulation.problem.engines.push(simulation.engine({ build, physics: twiceAsFast }));
    return finishRace(simulation);
  };
  const offered = ({ alternatives }) =>
    alternatives.map(({ candidate }) => candidate.engine.facts.id);
  expect(offered(await tune())).toContain("/other");
  const raced = await tune(DRAFTING);
  expect(raced.winner.candidate.engine.facts.id).not.toBe("/other");
  expect(offered(raced)).not.toContain("/other");
});
