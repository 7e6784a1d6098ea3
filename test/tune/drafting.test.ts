import { expect, test } from "vitest";
import { DRAFTING, RECENT } from "../../bench/simulator/builds.ts";
import {
  DRAFTING_SCENARIOS,
  draftingOptions,
  NEUTRAL,
} from "../../bench/simulator/drafting-scenarios.ts";
import { desktop } from "../../bench/simulator/scenarios.ts";
import { TextTruth } from "../../bench/simulator/text-truth.ts";
import { Writer } from "../../bench/simulator/text.ts";
import { secondsOf } from "../../src/measure/text/timed-requests.ts";
import { finish, modelNamed, prepare, seeds, warningIds } from "./simulated.ts";

async function prepared(named, options = {}) {
  const scenario = DRAFTING_SCENARIOS[named] ?? named;
  return prepare(scenario, { ...(await draftingOptions(scenario, modelNamed)), ...options });
}

const tune = async (named, options) => finish(await prepared(named, options));
const loads = ({ trials }) => trials.filter(({ stage }) => stage === "drafting");
const kindsIn = ({ drafting }) => drafting.map(({ kind }) => kind);
const NGRAM = expect.stringMatching(/^ngram-/);

test("drafting wins on edits, and the gain is given for each kind of text", async () => {
  const run = await tune("code-fits");
  expect(kindsIn(run.settings)).toEqual([NGRAM]);
  expect(run.gain.verdict).toBe("faster");
  const [edit, newCode] = run.gains;
  expect([edit.kind, newCode.kind]).toEqual(["edit", "new-code"]);
  expect(edit.low).toBeGreaterThan(1.5);
  expect(edit.low).toBeGreaterThan(newCode.high);
  expect(edit.accepted).toBeGreaterThan(newCode.accepted);
  expect(run.standard.settings.drafting).toEqual([]);
});

test("MTP heads get a partner that leaves them the short guesses, in four loads", async () => {
  const run = await tune("mtp-mixed");
  expect(kindsIn(run.settings)).toEqual([NGRAM, "draft-mtp"]);
  expect(run.settings.drafting[0].match).toBeGreaterThan(loads(run)[1].settings.drafting[0].match);
  expect(loads(run)).toHaveLength(4);
});

test("nothing is claimed on fiction", async () => {
  for (const seed of seeds(10)) {
    const run = await tune({ ...NEUTRAL, drafter: { model: "dense-1b", weakness: 3 } }, { seed });
    expect(loads(run).length, `seed ${seed}`).toBeGreaterThan(1);
    expect(run.winner.role, `seed ${seed}`).toBe("baseline");
    expect(run.gain.verdict).not.toBe("faster");
  }
});

test("a harmful drafter of the user's is removed", async () => {
  const run = await tune({ ...DRAFTING_SCENARIOS["harmful-drafter"], text: "fiction" });
  expect(run.settings.drafting).toEqual([]);
  expect(run.gain.low).toBeGreaterThan(2);
});

test("a good drafter of the user's is kept", async () => {
  for (const seed of seeds(3)) {
    const own = { length: 2, confidence: 0 };
    const run = await tune({ ...DRAFTING_SCENARIOS["small-model-chat"], own }, { seed });
    expect(run.settings.drafting, `seed ${seed}`).toEqual(run.problem.given.drafting);
  }
});

test("a change that is proven over 5% slower on one kind is an alternative", async () => {
  // Any check costs nearly five tokens, which only the long drafts of edits pay back.
  const build = { ...DRAFTING, traits: { ...DRAFTING.traits, draftKinds: ["draft-simple"] } };
  const physics = (world, { phase, tokens }) => {
    if (world.model.summary.name === "dense-1b") return 1e-4;
    return phase === "generation" ? 0.03 * tokens : tokens > 1 ? 0.14 : 0.03;
  };
  const run = await tune("small-model-code", { build, physics, noise: 0, mode: "thorough" });
  expect(run.settings.drafting).toEqual([]);
  const offered = run.alternatives.find(({ reason }) => reason === "slower-on-a-kind");
  expect(offered.slowerOn).toEqual(["new-code"]);
  expect(kindsIn(offered.candidate.settings)).toEqual(["draft-simple"]);
});

test.for([
  [2, {}, false],
  [1, {}, true],
  [2, { fa: true }, true],
])(
  "on a CPU whose flash attention checks drafts %dx as slowly, with pins %j, it is %s",
  async ([slower, pins, fa]) => {
    const physics = (_, { phase, tokens, checks, settings }) => {
      if (checks && tokens > 1) return (0.03 + 0.005 * tokens) * (settings.fa ? slower : 1);
      return tokens * (phase === "generation" || checks ? 0.03 : 0.002);
    };
    const scenario = { ...DRAFTING_SCENARIOS["code-fits"], rig: desktop([]) };
    const run = await tune(scenario, { physics, pins, noise: 0 });
    expect(run.settings.fa).toBe(fa);
    expect(loads(run).some(({ settings }) => !settings.fa)).toBe(!pins.fa);
  },
);

test("a drafter that gains only without flash attention is found", async () => {
  // The forecast's batches are prompts, which are cheap here.
  const physics = (_, { phase, tokens, checks, settings }) => {
    if (checks && tokens > 1) return 0.03 + tokens * (settings.fa ? 0.04 : 0.005);
    return tokens * (phase === "generation" || checks ? 0.03 : 0.002);
  };
  const scenario = { ...DRAFTING_SCENARIOS["code-fits"], rig: desktop([]) };
  const run = await tune(scenario, { physics, noise: 0 });
  expect(loads(run)[1].ratio).toBeLessThan(1);
  expect(run.settings.fa).toBe(false);
  expect(kindsIn(run.settings)).toEqual([NGRAM]);
  expect(run.gain.verdict).toBe("faster");
});

test("a shorter reply is no gain", async () => {
  class Terse extends Writer {
    reply(prompt, request, course) {
      const reply = super.reply(prompt, request, course);
      const ends = course && !request.ignoreEnd;
      return ends ? { ...reply, tokens: reply.tokens.slice(0, 30) } : reply;
    }
  }
  const scenario = { ...NEUTRAL, own: { length: 4, confidence: 0 } };
  const run = await tune(scenario, { writer: new Terse(1) });
  // The user's command ends far sooner, and is slower for each token.
  expect(run.settings.drafting).toEqual([]);
  expect(run.gain.verdict).toBe("faster");
  for (const { runs } of [run.winner, run.baseline])
    expect(runs.map(({ requests }) => requests[0].outputTokens)).toEqual(Array(8).fill(30));
});

test("search and confirmation share no prompt, and no process gets one twice", async () => {
  const processes = [];
  const listen = () => {
    const confirms = simulation.events.some(({ type }) => type === "pair");
    const prompts = [];
    processes.push({ confirms, prompts });
    return ({ prompt, ownSampling }) => ownSampling && prompts.push(prompt.join());
  };
  const simulation = await prepared("mtp-mixed", { listen });
  await finish(simulation);
  for (const { prompts } of processes) expect(new Set(prompts).size).toBe(prompts.length);
  const [searched, confirmed] = [false, true].map(
    (when) =>
      new Set(processes.flatMap(({ confirms, prompts }) => (confirms === when ? prompts : []))),
  );
  expect([searched.size, confirmed.size]).toEqual([5, 25]);
  expect(new Set([...searched, ...confirmed]).size).toBe(30);
});

test("a drafter's memory moves layers, and the winner keeps the margin", async () => {
  const run = await tune({
    ...DRAFTING_SCENARIOS["half-offloaded"],
    drafter: { model: "dense-1b", weakness: 0.3 },
  });
  const [plain, , beside] = loads(run).map(({ settings }) => settings);
  expect(kindsIn(beside)).toEqual(["draft-simple"]);
  expect(beside.ngl).toBeLessThan(plain.ngl);
  expect(kindsIn(run.settings)).toContain("draft-simple");
  const truth = new TextTruth(run, 1);
  expect(
    [beside, run.settings, { ...beside, ngl: plain.ngl }].map((one) => truth.keepsMargin(one)),
  ).toEqual([true, true, false]);
});

test("a smaller cache makes room for a drafter, if it is allowed", async () => {
  const [smaller, exact] = [
    await tune("drafter-costs-layers"),
    await tune("drafter-costs-layers", { minKv: "f16" }),
  ];
  expect(smaller.winner.role).toBe("lossy");
  expect(smaller.settings).toMatchObject({ ngl: 65, ctk: "q8_0" });
  expect(kindsIn(smaller.settings)).toContain("draft-simple");
  expect(loads(exact).map(({ settings }) => settings.ctk)).not.toContain("q8_0");
  expect(exact.settings.ctk).toBe("f16");
  const costly = await tune("drafter-costs-layers", { losses: { f16: 0, q8_0: 0.38, q4_0: 1 } });
  expect(costly.settings.ctk).toBe("f16");
  expect(
    costly.alternatives.find(({ reason }) => reason === "over-max-kld").candidate,
  ).toMatchObject({
    settings: { ctk: "q8_0", drafting: smaller.settings.drafting },
  });
});

test.each([[[]], [[{ kind: "ngram-simple", match: 12, length: 15 }]]])(
  "drafting pinned to %j stays",
  async (drafting) => {
    const run = await tune("small-model-code", { pins: { drafting } });
    expect(loads(run)).toEqual([]);
    for (const { settings } of [run, ...run.trials]) expect(settings.drafting).toEqual(drafting);
  },
);

test("other pins hold beside a drafter", async () => {
  const pins = { ubatch: 512, ctk: "f16", ctv: "f16" };
  const run = await tune("drafter-costs-layers", { pins });
  expect(loads(run).flatMap(({ settings }) => kindsIn(settings))).toContain("draft-simple");
  for (const { settings } of [run, ...run.trials]) expect(settings).toMatchObject(pins);
});

test("an engine without n-gram kinds gives a forecast and no claim", async () => {
  const run = await tune("code-fits", { build: RECENT });
  expect(run.forecast).toMatchObject({
    drafting: [{ kind: NGRAM }],
    gains: [{ kind: "edit" }, { kind: "new-code" }],
  });
  expect(run.forecast.ratio).toBeGreaterThan(1.3);
  expect(loads(run)).toHaveLength(1);
  expect(run.winner).toBe(run.baseline);
  expect(run.gain.verdict).not.toBe("faster");
});

test("the forecast scores each reply with a drafter that the others chose", async () => {
  const run = await tune("code-fits", { build: RECENT });
  const runs = Object.values(run.control.journal).flat();
  const { requests, forecast } = runs.find((one) => one.forecast);
  const [plain, chosen, heldOut] = [requests, forecast.ngrams[0].requests, forecast.heldOut].map(
    secondsOf,
  );
  expect(heldOut).toBeGreaterThan(chosen);
  expect(run.forecast.ratio).toBeCloseTo(plain / heldOut);
  expect(run.forecast.replies).toHaveLength(4);
  expect(Math.min(...run.forecast.replies)).toBeLessThan(run.forecast.ratio);
  expect(Math.max(...run.forecast.replies)).toBeGreaterThan(run.forecast.ratio);
});

test.for([
  ["a thread count", ({ threads }, usual) => threads !== usual.threads],
  ["a smaller cache", ({ ctk }) => ctk === "q8_0"],
])("on text, %s that led only by a lucky probe is no finalist", async ([, isLucky]) => {
  const scenario = { ...DRAFTING_SCENARIOS["code-fits"], rig: desktop([]) };
  const physics = (_, { phase, tokens, checks, settings }) => {
    const { problem, events } = simulation;
    const lucky =
      isLucky(settings, problem.engines[0].defaults(problem.model)) &&
      !events.some(({ trial, type }) => trial?.stage === "recheck" || type === "pair");
    return tokens * (phase === "generation" || checks ? 0.03 : 0.002) * (lucky ? 0.88 : 1);
  };
  const simulation = await prepared(scenario, { physics, noise: 0 });
  const run = await finish(simulation);
  expect(run.trials.some(({ ratio }) => ratio > 1.1)).toBe(true);
  const finalists = [run.winner, ...run.others].map(({ candidate }) => candidate.settings);
  expect(finalists.filter((one) => isLucky(one, run.baseline.candidate.settings))).toEqual([]);
});

test("a smaller cache that beats only the setting without a drafter is no alternative", async () => {
  const physics = (_, { phase, tokens, checks, settings }) => {
    const seconds = phase === "generation" ? 0.03 * tokens : 0.002 * (tokens + (checks ? 14 : 0));
    return settings.ctk === "f16" ? seconds : seconds / 1.07;
  };
  const scenario = { ...DRAFTING_SCENARIOS["code-fits"], rig: desktop([]) };
  const drafted = await tune(scenario, { physics, noise: 0 });
  expect(drafted.gain.ratio).toBeGreaterThan(1.2);
  expect(drafted.alternatives).toEqual([]);
  const plain = await tune(scenario, { physics, noise: 0, pins: { drafting: [] } });
  expect(plain.alternatives.map(({ reason }) => reason)).toContain("smaller-cache");
});

test("the forecast prices a check at the depth of the text", async () => {
  const physics = (_, { phase, tokens, depth }) =>
    tokens * (phase === "generation" || depth > 200 ? 0.03 : 0.002);
  const run = await tune("code-fits", { build: RECENT, physics, noise: 0 });
  expect(loads(run)).toHaveLength(1);
  expect(run.forecast).toBeNull();
});

test("the journal holds no tokens, and resumes with no new measurement", async () => {
  const first = await tune("mtp-mixed");
  const stored = JSON.stringify(first.control.journal);
  // The longest lists of numbers are a probe's samples.
  expect(stored).not.toMatch(/(\d+,){8}/);
  expect(stored).toContain('"forecast"');
  const second = await prepared("mtp-mixed");
  second.control.journal = JSON.parse(stored);
  const { trials, gain, gains, calls } = await finish(second);
  expect({ trials, gain, gains, calls }).toEqual({
    trials: first.trials,
    gain: first.gain,
    gains: first.gains,
    calls: [],
  });
});

test("a budget too short to load a drafter still proves the one that the forecast chose", async () => {
  const whole = await tune("code-fits");
  const run = await tune("code-fits", { budgetSeconds: 0.75 * whole.machine.seconds });
  expect(run.gain.verdict).toBe("faster");
  expect(kindsIn(run.settings)).toEqual([NGRAM]);
});

test.each(["code-fits", "mtp-mixed"])("a budget is kept in %s", async (name) => {
  const whole = await tune(name);
  for (const share of [0.1, 0.25, 0.5, 0.75]) {
    const budgetSeconds = share * whole.machine.seconds;
    const run = await tune(name, { budgetSeconds });
    expect(run.machine.seconds, `share ${share}`).toBeLessThan(1.05 * budgetSeconds);
    expect(run.winner === run.baseline || run.gain.verdict === "faster").toBe(true);
    expect(warningIds(run).includes("budget-short") || run.gain.verdict === "faster").toBe(true);
  }
  const ample = await tune(name, { budgetSeconds: 1.2 * whole.machine.seconds });
  expect(ample.gain.low).toBeGreaterThan(1.3);
});
