import { describe, expect, test } from "vitest";
import { driftBetween } from "../../src/measure/stats/drift.ts";
import { judgeRows } from "../../src/measure/stats/gate.ts";
import { normal, seededRandom } from "../../src/system/random.ts";
import { summarise } from "../../src/measure/stats/summary.ts";

const figure = (samples, more = {}) => ({
  name: "tg",
  unit: "tokens/s",
  better: "higher",
  ...summarise(samples, true),
  ...more,
});
const pair = (base, other, more = {}, quantity = {}) => ({
  name: "tg",
  base: figure(base, quantity),
  other: figure(other, quantity),
  paired: false,
  doubt: null,
  shifts: [],
  ...more,
});
const row = (one, threshold = 0.05) => judgeRows([one], threshold)[0];
const scaled = (samples, factor) => samples.map((sample) => sample * factor);
const noisy = (random, runs, centre, noise) =>
  Array.from({ length: runs }, () => centre * Math.exp(noise * normal(random)));
const share = (trials, happens) =>
  Array.from({ length: trials }, happens).filter(Boolean).length / trials;
const STEADY = [100, 101, 99, 100.5, 99.5];

describe("intervals", () => {
  const [base, other] = [
    [100, 104, 97, 101, 99],
    [91, 95, 88, 90, 97],
  ];

  test.for([
    { paired: true, runs: 5, low: 0.87897601, high: 0.96254953 },
    { paired: false, runs: 4, low: 0.86474006, high: 0.953575 },
  ])("agree with SciPy's on the logarithms: %j", ({ paired, runs, low, high }) => {
    const found = row(pair(base, other.slice(0, runs), { paired }));
    expect([found.low, found.high]).toEqual([expect.closeTo(low, 6), expect.closeTo(high, 6)]);
  });

  test("hold the true ratio 19 times in 20, with unequal noise and counts", () => {
    const random = seededRandom(1);
    const held = share(2000, () => {
      const { low, high } = row(pair(noisy(random, 12, 100, 0.02), noisy(random, 5, 90, 0.08)));
      return low <= 0.9 && 0.9 <= high;
    });
    expect(held).toBeGreaterThan(0.935);
    expect(held).toBeLessThan(0.965);
  });

  test("turn over with the sides, and with the direction", () => {
    const forward = row(pair(base, other));
    for (const back of [row(pair(other, base)), row(pair(base, other, {}, { better: "lower" }))]) {
      expect([forward.verdict, back.verdict]).toEqual(["slower", "faster"]);
      expect(back.ratio).toBeCloseTo(1 / forward.ratio, 10);
      expect(back.low).toBeCloseTo(1 / forward.high, 10);
    }
  });

  test("are exact for a figure that never varies, however the machine moved", () => {
    const same = row(pair([7.1, 7.1, 7.1], [7.1, 7.1, 7.1], { shifts: [0.96] }));
    expect(same).toMatchObject({ low: 1, high: 1, verdict: "no-change", outcome: "passed" });
    expect(row(pair([8, 8, 8], [4, 4, 4])).outcome).toBe("regressed");
  });
});

test.for([
  [1.2, 0.05, "faster", "passed"],
  [1, 0.05, "no-change", "passed"],
  [0.97, 0.05, "slower", "passed"],
  [0.955, 0.05, "slower", "undecided"],
  [0.9, 0.05, "slower", "regressed"],
  [0.9, 0.2, "slower", "passed"],
  [0.97, 0, "slower", "regressed"],
])(
  "a speed of %f times at a threshold of %f is %s and %s",
  ([factor, threshold, verdict, outcome]) => {
    const found = row(pair(STEADY, scaled(STEADY, factor)), threshold);
    expect(found).toMatchObject({ verdict, outcome });
  },
);

test("too few samples, or samples from one process, earn no interval", () => {
  const none = { low: null, high: null, verdict: "inconclusive", outcome: "undecided" };
  const few = { ...none, ratio: expect.closeTo(0.5), reason: "too-few-runs", runsNeeded: 3 };
  expect(row(pair([100], [50]))).toMatchObject(few);
  expect(row(pair([100, 101], [50, 50.5]))).toMatchObject(few);
  const repeats = pair(STEADY, scaled(STEADY, 0.5), {}, { low: null, high: null });
  expect(row(repeats)).toMatchObject({ ...none, reason: "one-process", runsNeeded: null });
});

test.for([true, false])("the runs that are said to do, do: paired %s", (paired) => {
  const random = seededRandom(2);
  const draw = (runs, centre) =>
    row(pair(noisy(random, runs, 100, 0.08), noisy(random, runs, centre, 0.08), { paired }));
  const asked = Array.from({ length: 200 }, () => draw(6, 100))
    .flatMap(({ outcome, runsNeeded }) => (outcome === "undecided" ? runsNeeded : []))
    .sort((a, b) => a - b);
  expect(asked[0]).toBeGreaterThan(6);
  const shown = share(400, () => draw(asked[asked.length >> 1], 100 / 1.05).high < 1);
  expect(shown).toBeGreaterThan(0.6);
  expect(shown).toBeLessThan(0.9);
});

test("fifty rows share one chance of a false alarm, and still show a real loss", () => {
  const random = seededRandom(3);
  const rows = (first) =>
    judgeRows(
      Array.from({ length: 50 }, (_, index) =>
        pair(noisy(random, 8, 100, 0.1), noisy(random, 8, index === 0 ? first : 100, 0.1)),
      ),
      0.05,
    );
  expect(share(150, () => rows(100).some(({ outcome }) => outcome === "regressed"))).toBeLessThan(
    0.08,
  );
  expect(share(30, () => rows(70)[0].outcome === "regressed")).toBeGreaterThan(0.9);
});

describe("the machine's drift", () => {
  test("fires on a shift either way, and hardly ever on noise alone", () => {
    const random = seededRandom(4);
    const fired = (factor, noise) =>
      share(300, () => {
        const [then, now] = [noisy(random, 10, 1, 0.03), noisy(random, 10, factor, noise)];
        return driftBetween([figure(then)], [figure(now)])[0].moved;
      });
    expect(Math.min(fired(0.85, 0.03), fired(1.2, 0.03))).toBeGreaterThan(0.95);
    expect(Math.max(fired(1, 0.03), fired(1, 0.2))).toBeLessThan(0.03);
  });

  test("that is too small to fire is still not blamed on the engine, nor excuses its memory", () => {
    const slower = [STEADY, scaled(STEADY, 0.94)];
    expect(row(pair(...slower)).outcome).toBe("regressed");
    expect(row(pair(...slower, { shifts: [0.945, 1] })).outcome).toBe("undecided");
    expect(row(pair(...slower, { shifts: [0.945] }, { unit: "bytes" })).outcome).toBe("regressed");
  });
});
