import { describe, expect, test } from "vitest";
import { EMBEDDED, OLD, RECENT } from "../../bench/simulator/builds.ts";
import { TWO_CORES } from "../../bench/simulator/scenarios.ts";
import { finish, prepare, tune, warningIds } from "./simulated.ts";

const CASES = [
  ["moe-long-prompts", RECENT],
  ["silent-spill", OLD],
  ["two-unequal-gpus", RECENT],
  [TWO_CORES, EMBEDDED],
];
const roundTrip = (value) => JSON.parse(JSON.stringify(value));
const lastStatuses = ({ events }) => [
  ...new Map(events.flatMap((e) => (e.trial ? [[e.index, e.trial.status]] : []))).values(),
];

describe.each(CASES)("case %#", (scenario, build) => {
  test("a whole journal gives the same result with no measurement", async () => {
    const first = await tune(scenario, { build });
    const second = await prepare(scenario, { build });
    second.control.journal = roundTrip(first.control.journal);
    const { trials, gain, calls } = await finish(second);
    expect({ trials, gain, calls }).toEqual({ trials: first.trials, gain: first.gain, calls: [] });
  });

  test("resuming after any measurement repeats none", async () => {
    const whole = await tune(scenario, { build, noise: 0 });
    for (let stop = 1; stop < Object.keys(whole.control.journal).length; stop++) {
      const first = await prepare(scenario, { build, noise: 0 });
      const abort = new AbortController();
      first.control.signal = abort.signal;
      first.control.checkpoint = async () => {
        if (Object.keys(first.control.journal).length === stop) abort.abort();
      };
      await expect(finish(first)).rejects.toMatchObject({ name: "AbortError" });
      expect(lastStatuses(first)).not.toContain("running");

      const second = await prepare(scenario, { build, noise: 0 });
      second.control.journal = roundTrip(first.control.journal);
      const { settings } = await finish(second);
      expect(first.calls.length + second.calls.length, `stop ${stop}`).toBe(whole.calls.length);
      expect(settings).toEqual(whole.settings);
    }
  });

  test("any budget that times one request is kept, and gives a result", async () => {
    const { machine, events } = await tune(scenario, { build });
    const firstTimed = events.find((event) => event.trial?.status === "ok").at;
    for (let budget = firstTimed + 0.01; budget < machine.seconds; budget *= 1.2) {
      const simulation = await prepare(scenario, { build });
      simulation.control.deadline = budget;
      const run = await finish(simulation);
      const note = `budget ${budget}`;
      expect(run.machine.seconds, note).toBeLessThan(1.15 * budget + 2);
      expect(run.baseline.runs.length, note).toBeGreaterThan(0);
      expect(run.winner === run.baseline || run.gain.verdict === "faster", note).toBe(true);
      expect(run.gain.verdict, note).not.toBe("no-change");
      expect(lastStatuses(run), note).not.toContain("running");
    }
  });

  test("the deadline's signal may come at any measurement but the first", async () => {
    const whole = await tune(scenario, { build });
    for (let index = 1; index < whole.calls.length; index++) {
      const abort = new AbortController();
      const fault = (_settings, _tokens, call) => call === index && abort.abort();
      const simulation = await prepare(scenario, { build, fault });
      simulation.control.deadlineSignal = abort.signal;
      const run = await finish(simulation);
      expect(run.baseline.runs.length).toBeGreaterThan(0);
      expect(lastStatuses(run)).not.toContain("running");
    }
  });
});

test("with no time to confirm, the best so far is an unproven alternative", async () => {
  const simulation = await prepare(TWO_CORES, { build: EMBEDDED });
  simulation.control.deadline = 15;
  const run = await finish(simulation);
  expect(run.winner).toBe(run.baseline);
  expect(run.gain).toMatchObject({ verdict: "inconclusive", low: null, high: null });
  expect(run.alternatives).toMatchObject([
    { reason: "unproven", candidate: { settings: { threads: 2 } } },
  ]);
  expect(warningIds(run)).toContain("budget-short");
});

test("a budget that times nothing is an error", async () => {
  const simulation = await prepare("everything-fits");
  simulation.control.deadlineSignal = AbortSignal.abort();
  await expect(finish(simulation)).rejects.toMatchObject({ code: "budget-too-short" });
});
