import fc from "fast-check";
import { mean, standardDeviation } from "simple-statistics";
import { expect, test } from "vitest";
import { comparePairs } from "../../src/measure/stats/comparison.ts";
import { runRounds } from "../../src/measure/rounds.ts";
import { geometricInterval } from "../../src/measure/stats/estimate.ts";
import { normal, seededRandom, shuffled } from "../../src/system/random.ts";
import { outliers, spread, summarise } from "../../src/measure/stats/summary.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const share = (flags) => flags.filter(Boolean).length / flags.length;

test.for([2, 3, 5, 8, 30])("95% of intervals from %i values hold the truth", (count) => {
  const random = seededRandom(count);
  const holds = times(4000, () => {
    const { low, high } = geometricInterval(times(count, () => 50 * Math.exp(normal(random) / 10)));
    return low < 50 && 50 < high;
  });
  expect(Math.abs(share(holds) - 0.95)).toBeLessThan(0.012);
});

test("an interval agrees with the table of t", () => {
  // The logarithms have mean 0 and standard error 1, and t(0.975, 1) is 12.706.
  expect(Math.log(geometricInterval([1 / Math.E, Math.E]).high)).toBeCloseTo(12.706, 3);
});

test("alternating rounds keep steady drift from being called a gain", async () => {
  const turns = [];
  await runRounds({
    arms: ["base", "other"],
    rounds: 8,
    measure: async ({ order }) => void turns.push(...order),
  });
  const random = seededRandom(1);
  const verdicts = times(2000, () => {
    const seconds = { base: [], other: [] };
    let drift = 1;
    for (const arm of turns) {
      drift *= 0.98;
      seconds[arm].push(drift * Math.exp(0.03 * normal(random)));
    }
    return comparePairs(seconds.base, seconds.other).verdict;
  });
  expect(share(verdicts.map((verdict) => verdict === "faster"))).toBeLessThan(0.025);
});

test.for([
  [[9, 9.1, 8.9], "faster"],
  [[11, 11.1, 10.9], "slower"],
  [[10, 10.01, 9.99], "no-change"],
  [[9.9, 9.9, 9.9], "no-change"],
  [[8, 10, 12], "inconclusive"],
])("%j seconds against 10 is %s", ([seconds, verdict]) => {
  expect(comparePairs([10, 10, 10], seconds).verdict).toBe(verdict);
});

test("one pair proves nothing, and unpaired lists are refused", () => {
  expect(comparePairs([2], [1])).toEqual({
    ratio: 2,
    low: null,
    high: null,
    verdict: "inconclusive",
  });
  expect(() => comparePairs([1, 2], [1])).toThrow(RangeError);
  expect(() => comparePairs([], [])).toThrow(RangeError);
});

test("swapping the arms inverts the ratio and its interval", () => {
  const seconds = fc.double({ min: 0.1, max: 10, noNaN: true });
  const property = fc.property(fc.array(fc.tuple(seconds, seconds), { minLength: 2 }), (pairs) => {
    const [a, b] = [0, 1].map((side) => pairs.map((pair) => pair[side]));
    const [forth, back] = [comparePairs(a, b), comparePairs(b, a)];
    expect(forth.ratio * back.ratio).toBeCloseTo(1);
    expect(forth.low * back.high).toBeCloseTo(1);
    expect(forth.low <= forth.ratio && forth.ratio <= forth.high).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test("only samples from separate processes earn an interval", () => {
  expect(summarise([3, 1, 2], false)).toMatchObject({ median: 2, variance: 1, low: null });
  expect(summarise([3, 1, 2], true).low).toBeGreaterThan(0);
  expect(summarise([3], true)).toMatchObject({ median: 3, variance: null, low: null });
});

test("an outlier is far by both the deviation and the median", () => {
  expect(outliers([100, 101, 99, 100, 60])).toEqual([60]);
  expect(outliers([100, 100, 104])).toEqual([]);
  expect(outliers([60, 80, 100, 120, 140])).toEqual([]);
  expect(outliers([1, 100])).toEqual([]);
  expect(spread([90, 100, 120])).toBeCloseTo(0.3);
});

test("a seed fixes the numbers, which have the right moments", () => {
  expect(times(5, seededRandom(7))).toEqual(times(5, seededRandom(7)));
  expect(times(5, seededRandom(7))).not.toEqual(times(5, seededRandom(8)));
  const random = seededRandom(0);
  const values = times(40_000, () => normal(random));
  expect(mean(values)).toBeCloseTo(0, 1);
  expect(standardDeviation(values)).toBeCloseTo(1, 1);
  const letters = ["a", "b", "c", "d", "e", "f"];
  expect(shuffled(letters, random).sort()).toEqual(letters);
});
