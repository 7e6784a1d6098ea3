/** Turns pairs of figures into rows, and decides which of them regressed. See docs/compare.md. */
import { NOISE_BAND, verdictOf } from "./comparison.ts";
import { margin, pairedEstimate, runsToShow, unpairedEstimate } from "./estimate.ts";
import type { Figure } from "./figure.ts";
import { geometricMean } from "./interval.ts";
import type { Outcome, Reason, Row } from "./row.ts";

export interface FigurePair {
  name: string;
  base: Figure;
  other: Figure;
  /** The sides took turns, so their samples belong together round by round. */
  paired: boolean;
  /** What rules out a verdict, whatever the samples say. */
  doubt: Reason | null;
  /** Ratios by which the machine itself may have sped up between the sides. */
  shifts: readonly number[];
}

export const DEFAULT_THRESHOLD = 0.05;
/** Two samples of a coarse figure agree too easily. */
export const MIN_RUNS = 3;
/** Each tail of a 95% interval. */
export const TAIL = 0.025;
/** The chance of a false alarm, which all the rows of one gate share. */
const FALSE_ALARMS = 0.05;

/** `threshold` is the share of extra time, memory or other cost that is tolerated. */
export function judgeRows(pairs: readonly FigurePair[], threshold: number): Row[] {
  const tail = Math.min(TAIL, FALSE_ALARMS / pairs.length);
  return pairs.map((pair) => {
    const row = judgeRow(pair, Math.log1p(threshold), tail);
    if (!pair.doubt) return row;
    return {
      ...row,
      verdict: "inconclusive",
      outcome: "undecided",
      reason: pair.doubt,
      runsNeeded: null,
    };
  });
}

export function gatePasses(rows: readonly Row[], strict: boolean): boolean {
  return rows.every(({ outcome }) => outcome === "passed" || (outcome === "undecided" && !strict));
}

function judgeRow(pair: FigurePair, tolerated: number, tail: number): Row {
  const { name, paired } = pair;
  const { unit, better } = pair.other;
  const [base, other] = [centre(pair.base), centre(pair.other)];
  const ratio = better === "higher" ? other / base : base / other;
  const facts = { name, unit, better, base, other, paired, ratio };
  const runs = Math.min(pair.base.samples.length, pair.other.samples.length);
  const separate = [pair.base, pair.other].every(
    ({ samples, low }) => samples.length === 1 || low !== null,
  );
  const open = {
    ...facts,
    low: null,
    high: null,
    verdict: "inconclusive",
    outcome: "undecided",
  } as const;
  if (!separate) return { ...open, reason: "one-process", runsNeeded: null };
  if (runs < 2) return { ...open, reason: "too-few-runs", runsNeeded: MIN_RUNS };

  const estimate = (paired ? pairedEstimate : unpairedEstimate)(
    pair.base.samples,
    pair.other.samples,
  );
  const gain = Math.log(ratio);
  // A machine's speed cannot move a size, nor has it moved a figure that never varies.
  const shifts = unit === "bytes" || estimate.error === 0 ? [] : pair.shifts.map(Math.log);
  const [least, most] = [gain - Math.max(0, ...shifts), gain - Math.min(0, ...shifts)];
  const needed = (smallest: number): number => {
    const effect = Math.max(least, -most, smallest || Math.log1p(NOISE_BAND));
    return runsToShow(estimate, effect, tail, runs + 1);
  };
  if (runs < MIN_RUNS) return { ...open, reason: "too-few-runs", runsNeeded: needed(tolerated) };

  const reach = margin(estimate, TAIL);
  const [low, high] = [Math.exp(least - reach), Math.exp(most + reach)];
  const verdict = verdictOf(low, high);
  const shown = gain < -tolerated && most + margin(estimate, tail) < 0;
  const outcome: Outcome = shown
    ? "regressed"
    : least - reach >= -tolerated
      ? "passed"
      : "undecided";
  const row = { ...facts, low, high, verdict, outcome, reason: null, runsNeeded: null };
  if (outcome === "undecided") {
    const reason = high < 1 && gain < -tolerated ? "many-figures" : "too-few-runs";
    // A loss that is sure but small is settled by its distance from the threshold.
    const small = high < 1 && gain > -tolerated;
    const runsNeeded = small
      ? runsToShow(estimate, gain + tolerated, TAIL, runs + 1)
      : needed(tolerated);
    return { ...row, reason, runsNeeded };
  }
  return verdict === "inconclusive"
    ? { ...row, reason: "too-few-runs", runsNeeded: needed(0) }
    : row;
}

function centre({ samples, median }: Figure): number {
  return samples.length > 0 ? geometricMean(samples) : median;
}
