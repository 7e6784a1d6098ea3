/** What to do about a budget that was too short. */
import type { Step } from "../../../report/next.ts";
import { times } from "../../../report/wording.ts";
import { hideSecretsInWords } from "../../../system/secrets.ts";
import { step } from "../../../terminal/next-steps.ts";
import type { TuneRun } from "../record.ts";
import { baselineWon, LEAST_NOTABLE_RATIO } from "./verdict.ts";

/** Where a short budget may have cost a gain: the budget to give, and the sentences that say why. */
export function largerBudget(run: TuneRun): { budget: string; advice: string } | null {
  const { budgetForProofSeconds, gain, alternatives, warnings } = run;
  if (budgetForProofSeconds === undefined) return null;
  const budget = `${Math.ceil(budgetForProofSeconds / 60)}m`;
  const warned = (...ids: string[]): boolean => warnings.some(({ id }) => ids.includes(id));
  const ratio = Math.max(
    baselineWon(run) && gain?.verdict === "inconclusive" ? gain.ratio : 1,
    ...alternatives.filter(({ reason }) => reason === "unproven").map((one) => one.ratio),
  );
  const enough = `\`tune --budget ${budget}\` should be enough.`;
  const advice = [
    warned("engines-untuned") &&
      `The budget was too short both to compare the engines and to tune them. ${enough}`,
    ratio >= LEAST_NOTABLE_RATIO &&
      warned("few-pairs", "unconfirmed") &&
      `Another setting may be ${times(ratio)} as fast, but the budget was too short to prove it. ${enough}`,
    baselineWon(run) &&
      warned("budget-short") &&
      `The budget left some settings untried. \`tune --budget ${budget}\` would try more.`,
  ].find(Boolean);
  return advice ? { budget, advice } : null;
}

/** `typed` is the user's own line, from `tune` on. */
export function withLargerBudget(run: TuneRun, typed: readonly string[]): Step[] {
  const budget = largerBudget(run)?.budget;
  const own = typed.includes("--") ? typed.slice(0, typed.indexOf("--")) : typed;
  const at = own.findLastIndex((word) => /^--budget(=|$)/.test(word));
  if (!budget || at < 0) return [];
  const words = typed.toSpliced(at, typed[at] === "--budget" ? 2 : 1, "--budget", budget);
  return [step("With more time", hideSecretsInWords(words))];
}
