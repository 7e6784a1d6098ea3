/** What differs between two profiles whose weights are on one scale, and whether chance explains it. */
import { probit } from "simple-statistics";
import { type Verdict, verdictOf } from "../../../measure/stats/comparison.ts";
import { type Profile, sumOf, type Weighted } from "../data/profile.ts";

export interface Change<Name = string> {
  name: Name;
  /** Its share of each profile. */
  base: number;
  other: number;
  /** What it gained, as a share of the whole of the base. The changes of a table sum to the whole's. */
  change: number;
  /** The base's time over the other's, so above 1 is faster. `null` if either has no sample of it. */
  ratio: number | null;
  /** 95%, of sampling alone, for all of a table's rows at once. `high` is `null` if it has no bound. */
  low: number;
  high: number | null;
  /** `inconclusive` and `no-change` lie within the noise. */
  verdict: Verdict;
}

export interface ScaledProfiles {
  base: Profile;
  other: Profile;
  /** Each was scaled to the same sum, so only shares are compared. */
  shares: boolean;
}

/** With fewer samples on the two sides, a row cannot stand out, and so is no test to correct for. */
const FEWEST_SAMPLES = 5;
const NOTHING: Weighted = { samples: 0, weight: 0 };

/** `namesOf` gives a name for each of a profile's stacks. Changes beyond the noise come first. */
export function changesBy<Name>(
  pair: ScaledProfiles,
  namesOf: (profile: Profile) => Name[],
): Change<Name>[] {
  const sumsOf = (profile: Profile): Map<Name, Weighted> => {
    const sums = new Map<Name, Weighted>();
    namesOf(profile).forEach((name, index) => {
      sums.set(name, sumOf([sums.get(name) ?? NOTHING, profile.stacks[index] ?? NOTHING]));
    });
    return sums;
  };
  const [before, after] = [sumsOf(pair.base), sumsOf(pair.other)];
  const rows = [...new Set([...before.keys(), ...after.keys()])].map((name) => ({
    name,
    a: before.get(name) ?? NOTHING,
    b: after.get(name) ?? NOTHING,
  }));
  const tests = rows.filter(({ a, b }) => a.samples + b.samples >= FEWEST_SAMPLES).length;
  const z = deviations(tests);
  const [first, second] = [sumOf(pair.base.stacks), sumOf(pair.other.stacks)];
  const changes = rows.map(({ name, a, b }): Change<Name> => {
    // A share near the whole has little room to vary.
    const room = pair.shares ? 1 - (a.samples + b.samples) / (first.samples + second.samples) : 1;
    const [least, most] = oddsInterval(a.samples, b.samples, z * Math.sqrt(Math.max(0, room)));
    const scale = period(a.weight > 0 ? a : first) / period(b.weight > 0 ? b : second);
    const [low, high] = [least * scale, most * scale];
    return {
      name,
      base: a.weight / first.weight,
      other: b.weight / second.weight,
      change: (b.weight - a.weight) / first.weight,
      ratio: a.weight > 0 && b.weight > 0 ? a.weight / b.weight : null,
      low,
      high: Number.isFinite(high) ? high : null,
      verdict: a.samples + b.samples < FEWEST_SAMPLES ? "inconclusive" : verdictOf(low, high),
    };
  });
  return changes.sort(
    (a, b) =>
      Number(isSignificant(b)) - Number(isSignificant(a)) ||
      Math.abs(b.change) - Math.abs(a.change),
  );
}

export function isSignificant({ verdict }: Pick<Change, "verdict">): boolean {
  return verdict === "faster" || verdict === "slower";
}

/** How many standard deviations chance stays within, 95 times in 100, in all of these tests. */
export function deviations(tests: number): number {
  return probit(1 - 0.025 / Math.max(1, tests));
}

/** The weight of one sample. */
export function period({ samples, weight }: Weighted): number {
  return weight / samples;
}

/** Of the ratio of two counts, from Wilson's interval of the first's part of their sum. */
function oddsInterval(a: number, b: number, z: number): [low: number, high: number] {
  if (a + b === 0) return [0, Infinity];
  const spread = z * Math.sqrt((a * b) / (a + b) + z ** 2 / 4);
  const odds = (shift: number): number => (a + z ** 2 / 2 + shift) / (b + z ** 2 / 2 - shift);
  return [a === 0 ? 0 : odds(-spread), b === 0 ? Infinity : odds(spread)];
}
