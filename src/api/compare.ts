import { contestBetween, judge } from "../runs/judge.ts";
import type { RunComparison } from "../runs/judgement.ts";
import { FORMAT } from "../runs/run.ts";
import {
  figureNames,
  findNamed,
  type GateOptions,
  gateRules,
  idleThresholdWarnings,
  nothingShared,
} from "./gate-options.ts";

/**
 * Holds `otherName` against `baseName`. Each is a baseline, a run or a file, llama-bench's and
 * llama-dyno's included. A gate that fails is part of the result, and does not reject.
 */
export async function compare(
  baseName: string,
  otherName: string,
  options: GateOptions = {},
): Promise<RunComparison> {
  const rules = gateRules(options);
  const [base, other] = [await findNamed(baseName), await findNamed(otherName)];
  const contest = contestBetween(base, other);
  if (contest.pairs.length === 0) throw nothingShared(base, otherName, figureNames(other.subjects));
  const judgement = judge([contest], rules);
  if (judgement.gate && !other.whole) judgement.gate.passed = false;
  judgement.warnings.push(...base.warnings, ...other.warnings, ...idleThresholdWarnings(options));
  return { format: FORMAT, kind: "compare", base: base.side, other: other.side, ...judgement };
}
