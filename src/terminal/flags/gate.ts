/** The flags of every command that can compare and fail. */
import { type Command, InvalidArgumentError } from "commander";
import type { BaselineOptions } from "../../runs/gate/regression-gate.ts";
import { decimal } from "./values.ts";

export const BASELINE_GROUP = "Baselines and gates:";

export interface GateFlags extends Omit<BaselineOptions, "thresholdPercent"> {
  threshold?: number;
}

export function addGateFlags(command: Command): Command {
  return command
    .option("--fail-on-regression", "exit 1 if a figure got worse, and 2 if that cannot be judged")
    .option("--threshold <percent>", "the loss that is tolerated (default: 5)", percent)
    .option("--strict", "exit 1 also if such a loss cannot be ruled out");
}

export function addBaselineFlags(command: Command): Command {
  return addGateFlags(
    command
      .optionsGroup(BASELINE_GROUP)
      .option("--save-baseline <name>", "keep this run under a name")
      .option("--baseline <name>", "compare with that baseline, or a run or file"),
  );
}

export function gateOptions(flags: GateFlags): BaselineOptions {
  const { baseline, saveBaseline, failOnRegression, threshold, strict } = flags;
  return { baseline, saveBaseline, failOnRegression, thresholdPercent: threshold, strict };
}

function percent(text: string): number {
  try {
    return decimal(text.replace(/%\s*$/, ""));
  } catch {
    throw new InvalidArgumentError("Give a percentage, such as 5 or 2.5.");
  }
}
