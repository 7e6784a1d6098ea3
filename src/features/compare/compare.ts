import type { Observed } from "../../system/events.ts";
import { pairBetween, judge } from "../../runs/gate/judge.ts";
import type { RunComparison } from "../../runs/gate/judgement.ts";
import { FORMAT } from "../../runs/run.ts";
import {
  figureNames,
  findNamed,
  type GateOptions,
  gateRules,
  idleThresholdWarnings,
  nothingShared,
} from "../../runs/gate/options.ts";
import type { Studies, StudyComparison } from "./studies.ts";
import { KINDS } from "../runs/kind.ts";

export interface CompareOptions extends GateOptions, Observed {
  /** Further mixes, to set beside the two. */
  more?: readonly string[] | undefined;
  /** @internal Is handed the profiles or mixes that were read, which the CLI draws. */
  onStudies?: ((studies: Studies) => void) | undefined;
}

/**
 * Holds `otherName` against `baseName`. Each is a baseline, a run or a file, llama-bench's and
 * llama-dyno's included. A gate that fails is part of the result, and does not reject. Two profiles,
 * profilers' files or mixes give a result with `of`, and have no gate.
 */
export async function compare(
  baseName: string,
  otherName: string,
  options: CompareOptions = {},
): Promise<RunComparison | StudyComparison> {
  const rules = gateRules(options);
  const { compareStudies, findStudies } = await import("./studies.ts");
  const studies = await findStudies([baseName, otherName, ...(options.more ?? [])], options);
  if (studies) {
    options.onStudies?.(studies);
    return compareStudies(studies, options);
  }
  const [base, other] = [await findNamed(baseName, KINDS), await findNamed(otherName, KINDS)];
  const pairing = pairBetween(base, other);
  if (pairing.pairs.length === 0) throw nothingShared(base, otherName, figureNames(other.subjects));
  const judgement = judge([pairing], rules);
  if (judgement.gate && !other.whole) judgement.gate.passed = false;
  judgement.warnings.push(...base.warnings, ...other.warnings, ...idleThresholdWarnings(options));
  return { format: FORMAT, kind: "compare", base: base.side, other: other.side, ...judgement };
}
