/** Compares runs. Any kind of run that has subjects can be judged and gated. */

import type { Warning } from "../../system/events.ts";
import { someOf } from "../../system/wording.ts";
import { type Drift, driftBetween, statesOf, SYNC } from "../../measure/stats/drift.ts";
import { stratify } from "../../measure/stats/strata.ts";
import type { Figure } from "../../measure/stats/figure.ts";
import { type FigurePair, judgeRows, isBeyond } from "../../measure/stats/gate.ts";
import { type Difference, type Judgement, type Gate } from "./judgement.ts";
import { type Match, matchFigures, matchWithFirst } from "./match.ts";
import { differencesOf, type Subject } from "./subjects.ts";
import type { Row } from "../../measure/stats/row.ts";
import { median } from "simple-statistics";
import { distinct } from "../../system/distinct.ts";

export interface RunFigures {
  subjects: Subject[];
  reference: readonly Figure[];
}

/** Figures that belong together, before any statistics. */
export interface Pairing {
  pairs: FigurePair[];
  differences: Difference[];
  drift: Drift[];
  /** The base has a figure that the new run lacks, so a loss in it is not ruled out. */
  incomplete: boolean;
  /** The figures are single kernels. */
  ofKernels: boolean;
  warnings: Warning[];
}

export interface GateRules {
  threshold: number;
  /** `null` where nothing is to fail. */
  strict: boolean | null;
}

/** The kernel keeps a little more or less of the RAM from one boot to the next. */
const RAM_TOLERANCE = 0.05;

/** The subjects of one run, which took turns. */
export function pairWithin(subjects: readonly Subject[]): Pairing {
  const matches = matchWithFirst(subjects).filter(
    ({ base, other }) => base.figure.samples.length === other.figure.samples.length,
  );
  const pairs = matches.map((match) => ({
    ...figuresOf(match),
    paired: true,
    doubt: null,
    shifts: [],
  }));
  const ofKernels = subjects.some(({ isKernels }) => isKernels);
  return { pairs, differences: [], drift: [], incomplete: false, ofKernels, warnings: [] };
}

/** Two runs that were made at different times. */
export function pairBetween(base: RunFigures, other: RunFigures): Pairing {
  const { matches, onlyBase, onlyOther } = matchFigures(base.subjects, other.subjects);
  const oneMachine = matches.every((match) => sameMachine(match.base.subject, match.other.subject));
  const drift = oneMachine ? driftBetween(base.reference, other.reference) : [];
  const moved = drift.some((figure) => figure.moved);
  // An engine may feel the machine's move more than the reference does, so twice it is allowed.
  const shifts = drift.flatMap(({ ratio, low, high }) => (moved ? [low ** 2, high ** 2] : ratio));
  const states = statesOf(base.reference, other.reference, SYNC.rounds);
  const pairs = matches.map((match): FigurePair => {
    const same = sameMachine(match.base.subject, match.other.subject);
    const doubt = same ? (moved ? "machine-moved" : null) : "other-machine";
    const strata = same
      ? stratify(match.base.figure.samples, match.other.figure.samples, states)
      : null;
    return { ...figuresOf(match), paired: false, doubt, shifts, strata };
  });
  const found = matches.flatMap((match) => differencesOf(match.base.subject, match.other.subject));
  const differences = distinct(found);
  const warnings = [
    ...unmatchedWarnings("the base", onlyBase),
    ...unmatchedWarnings("the new run", onlyOther),
    ...differenceWarnings(differences),
  ];
  if (oneMachine && drift.length === 0) {
    const message =
      "The two do not both hold a reference measurement, so a change in the machine's own speed would pass for one in the software. `bench` makes one with --save-baseline or --baseline.";
    warnings.push({ id: "drift-unchecked", message });
  }
  const ofKernels = other.subjects.some(({ isKernels }) => isKernels);
  return { pairs, differences, drift, incomplete: onlyBase.length > 0, ofKernels, warnings };
}

/** `whole` says that no part of the new run failed. */
export function judge(
  pairings: readonly Pairing[],
  rules: GateRules,
  whole: boolean = true,
): Judgement {
  const { threshold, strict } = rules;
  const rows = judgeRows(
    pairings.flatMap(({ pairs }) => pairs),
    threshold,
  );
  return {
    rows,
    differences: pairings.flatMap(({ differences }) => differences),
    drift: pairings.flatMap(({ drift }) => drift),
    gate: strict === null ? null : gateOf(rows, pairings, { threshold, strict }, whole),
    warnings: pairings.flatMap(({ warnings }) => warnings),
  };
}

function gateOf(
  rows: readonly Row[],
  pairings: readonly Pairing[],
  { threshold, strict }: Pick<Gate, "threshold" | "strict">,
  whole: boolean,
): Gate {
  const open = rows.filter(({ outcome }) => outcome === "undecided");
  const decided = open.length === 0 && !pairings.some(({ incomplete }) => incomplete);
  // Chance alone puts some of a hundred kernels beyond the threshold, so the median one speaks for all.
  const estimates =
    open.length > 0 && pairings.some(({ ofKernels }) => ofKernels)
      ? [median(rows.map(({ ratio }) => ratio))]
      : open.map(({ ratio }) => ratio);
  const failures = [
    rows.some(({ outcome }) => outcome === "regressed") && "regressed",
    !whole && "part-failed",
    estimates.some((ratio) => isBeyond(ratio, threshold)) && "estimate",
    strict && !decided && "strict",
  ] as const;
  const failure = failures.find((one) => one !== false) ?? null;
  return { threshold, strict, passed: decided && failure === null, failure };
}

function figuresOf({ name, base, other }: Match): Pick<FigurePair, "name" | "base" | "other"> {
  return { name, base: base.figure, other: other.figure };
}

function sameMachine(base: Subject, other: Subject): boolean {
  return machineChanges(base, other).length === 0;
}

/** The differences that make it another machine. */
export function machineChanges(base: Subject, other: Subject): Difference[] {
  const [a, b] = [base.machine.memoryBytes, other.machine.memoryBytes];
  const otherRam = a && b && Math.abs(Math.log(a / b)) > RAM_TOLERANCE;
  const identifying = ["CPU", "usable threads", "GPUs", "architecture", otherRam && "RAM"];
  return differencesOf(base, other).filter(({ name }) => identifying.includes(name));
}

function unmatchedWarnings(side: string, names: readonly string[]): Warning[] {
  if (names.length === 0) return [];
  return [
    { id: "unmatched", message: `Not compared, since only ${side} has it: ${someOf(names)}.` },
  ];
}

function differenceWarnings(differences: readonly Difference[]): Warning[] {
  const warnings: Warning[] = [];
  const instrument = differences.find(({ name }) => name === "instrument");
  if (instrument) {
    const message = `The base was timed by ${instrument.base} and the new run by ${instrument.other}. They time different spans, which can explain part of a ratio.`;
    warnings.push({ id: "other-instrument", message });
  }
  if (differences.some(({ topic }) => topic === "model")) {
    const message = "The models differ, so the ratio compares them too.";
    warnings.push({ id: "other-model", message });
  }
  return warnings;
}
