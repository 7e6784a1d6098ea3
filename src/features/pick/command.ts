import { type Command, Option } from "commander";
import { DEFAULT_MAX_KLD } from "../../measure/quality/divergence.ts";
import { InputError } from "../../system/errors.ts";
import {
  addEngineFlags,
  addFileFlag,
  addOutputFlags,
  addRpcFlag,
  addTimeoutFlag,
  examples,
  type FileFlag,
  type MeasuringFlags,
  measuringOptions,
} from "../../terminal/flags/flags.ts";
import { addMaxKldFlag } from "../../terminal/flags/quality.ts";
import { addWorkloadFlags, workloadOptions } from "../../terminal/flags/request.ts";
import { decimal } from "../../terminal/flags/values.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { page } from "../../terminal/next-steps.ts";
import { runCommand } from "../../terminal/run-command.ts";
import type { PickOptions } from "./options.ts";

interface PickFlags extends MeasuringFlags, FileFlag, Omit<PickOptions, keyof MeasuringFlags> {}

export function addPick(program: Command, invocation: Invocation): void {
  const command = program
    .command("pick")
    .description("Choose among a model's files, by fit, speed and measured loss")
    .argument(
      "<model...>",
      "GGUF files, a folder of them, names in Ollama or LM Studio, or hf:OWNER/REPO",
    )
    .optionsGroup("Choice:");
  addMaxKldFlag(command, "the chosen file", DEFAULT_MAX_KLD.file)
    .option(
      "--min-speed <n>",
      "choose the closest to the reference that generates this many tokens a second",
      decimal,
    )
    .option("--reference <model>", "measure loss against this (default: the most precise file)")
    .option("--text <file>", "measure loss on your own text")
    .addOption(new Option("--budget <time>").hideHelp().argParser(refuseBudget));
  addWorkloadFlags(command, "mixed for a chat model, else standard");
  addTimeoutFlag(addRpcFlag(addEngineFlags(command, "llama")));
  addOutputFlags(addFileFlag(command))
    .addHelpText(
      "after",
      examples([
        ["llamatach pick models/qwen3-8b", "the files in a folder"],
        ["llamatach pick hf:Qwen/Qwen3-8B-GGUF", "forecasts, before any download"],
        [
          "llamatach pick q8.gguf q5.gguf q4.gguf --ctx 32k --min-speed 20",
          "the best one that is fast enough, at your context",
        ],
        [
          "llamatach pick q5.gguf q4.gguf --reference f16.gguf --text notes.md",
          "against the original, on your own text",
        ],
      ]),
    )
    .action((models: string[], flags: PickFlags) => runPick(models, flags, invocation));
}

/** People expect it, since `tune` has it. */
function refuseBudget(): never {
  throw new InputError(
    "bad-usage",
    "pick takes no time limit, since a file that it left out might be the best.",
    "It loads each file five times or more, which takes a minute or so for a small model and longer for a large one. To save time, give fewer files.",
  );
}

async function runPick(models: string[], flags: PickFlags, invocation: Invocation): Promise<void> {
  const { reference, text, maxKld, minSpeed } = flags;
  const options = { ...measuringOptions(flags), ...workloadOptions(flags) };
  const { pick } = await import("./pick.ts");
  const { pickAnswer, pickDocument, tuneStep } = await import("./report/document.ts");
  const { agreedSpecs, fetchStep } = await import("./hub/offer.ts");
  const done = await runCommand(invocation, flags, {
    work: (observed) =>
      pick(models, { ...options, reference, text, maxKld, minSpeed, ...observed }),
    answer: pickAnswer,
    next: (run) => [page(run), tuneStep(run), fetchStep(run)],
    failed: ({ candidates }) =>
      candidates.every(({ tg, forecast, fits }) => (forecast ? !fits : tg === null)),
    report: {
      path: flags.output,
      document: () => Promise.resolve(pickDocument),
      sources: [text, flags.promptFile, flags.workload],
    },
  });
  const specs = flags.json ? null : await agreedSpecs(done, invocation.io);
  if (specs) await runPick(specs, { ...flags, copyModel: flags.target !== undefined }, invocation);
}
