import { expect, test } from "vitest";
import { SCENARIOS } from "../../bench/simulator/scenarios.ts";
import { roofline } from "../../bench/simulator/speed.ts";
import { judge } from "../../src/features/tune/search/confirm/verdict.ts";
import { search } from "../../src/features/tune/search/search.ts";
import { STEPS } from "../../src/features/tune/search/stages/all.ts";
import { requestTime } from "../../src/measure/objective.ts";
import { prepare } from "./simulated.ts";

const stage = (name, ...changes) => [{ name, propose: () => [changes] }];

test("a new stage's candidate may be another model, which is raced and confirmed", async () => {
  const { problem, control } = await prepare({
    ...SCENARIOS["silent-spill"],
    rig: SCENARIOS["everything-fits"].rig,
  });
  const { model: smaller } = (await prepare("everything-fits")).problem;
  const { winner, baseline, gain, trials } = await search(problem, control, [
    stage("file", { model: smaller }),
  ]);
  expect([baseline.candidate.model, winner.candidate.model]).toEqual([problem.model, smaller]);
  expect(winner.candidate.model).not.toBe(problem.model);
  expect(gain.low).toBeGreaterThan(1.3);
  expect(trials.filter((trial) => trial.stage === "file")).toMatchObject([
    { status: "ok", chosen: true },
  ]);
});

test("a smaller cache survives a later step, and takes that step's change", async () => {
  const physics = (world, work) =>
    roofline(world, work) *
    (work.settings.ctk === "f16" ? 1 : 0.7) *
    (work.settings.threads === 11 ? 0.8 : 1);
  const { problem, control } = await prepare("everything-fits", { physics });
  const { winner, others } = await search(problem, control, [
    ...STEPS,
    stage("late", { threads: 11, threadsBatch: 11 }),
  ]);
  expect(winner.candidate.settings).toMatchObject({ ctk: "q8_0", threads: 11 });
  expect(others.map(({ candidate }) => candidate.settings)).toMatchObject([
    { ctk: "f16", threads: 11 },
  ]);
});

test("of any number of finalists, the lead passes only on a proven gain", () => {
  const objective = requestTime({ promptTokens: 1, genTokens: 1 });
  const arm = (role, speed, wobble = 0.001) => ({
    role,
    candidate: { speed },
    runs: [1, -1, 0, 1, -1].map((sign) => ({
      pp: speed * (1 + sign * wobble),
      tg: speed * (1 + sign * wobble),
    })),
  });
  const winner = (...arms) =>
    judge([arm("baseline", 100, 0), ...arms], objective).winner.candidate.speed;
  expect(winner(arm("exact", 120), arm("exact", 110), arm("exact", 150))).toBe(150);
  expect(winner(arm("exact", 120), arm("exact", 150, 0.5))).toBe(120);
  expect(winner(arm("exact", 120), arm("lossy", 124), arm("lossy", 130))).toBe(130);
  expect(winner(arm("exact", 90), arm("lossy", 103))).toBe(100);
});
