/** The flags of the commands that sample a model or a program. */
import type { Command } from "commander";
import { PHASES, type ProfilePhase } from "./data/profile.ts";
import type { CallGraph } from "./recorders/recording.ts";
import { addTimeoutFlag } from "../../terminal/flags/flags.ts";
import {
  addCtxFlag,
  addGenTokensFlag,
  addPromptFlag,
  addPromptTokensFlag,
  REQUEST_GROUP,
} from "../../terminal/flags/request.ts";
import { lowerCase, someOf, whole } from "../../terminal/flags/values.ts";

export interface RecordingFlags {
  freq?: number;
  callGraph?: CallGraph;
  phase?: (ProfilePhase | "all")[];
}

export function addRecordingFlags(
  command: Command,
  usual: { freq: string; callGraph: CallGraph },
): Command {
  command
    .optionsGroup("Recording:")
    .option(
      "--phase <phases>",
      "load, prompt, generation or all (default: prompt,generation)",
      someOf([...PHASES, "all"]),
    )
    .option("--freq <hz>", `samples a second in each thread (default: ${usual.freq})`, whole)
    .option("--call-graph <method>", `dwarf, fp or none (default: ${usual.callGraph})`, lowerCase);
  return addTimeoutFlag(command, "scales with the model; none for a program");
}

export function addRecordedRequestFlags(command: Command, genTokens: string): Command {
  addPromptTokensFlag(addPromptFlag(command.optionsGroup(REQUEST_GROUP)), "128");
  return addCtxFlag(addGenTokensFlag(command, genTokens));
}

export function askedPhases({ phase }: RecordingFlags): ProfilePhase[] | undefined {
  return phase && PHASES.filter((one) => phase.includes(one) || phase.includes("all"));
}
