import { type Command, InvalidArgumentError, Option } from "commander";
import type { Submission } from "./submit.ts";
import type { Layout } from "./shared-file.ts";
import { ask } from "../../terminal/ask.ts";
import {
  addFirstTuneFlags,
  addHashFlag,
  addOutputFlags,
  examples,
  RUN_HELP,
} from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type Output, styleFor } from "../../terminal/io.ts";
import { lowerCase } from "../../terminal/flags/values.ts";
import { step } from "../../terminal/next-steps.ts";
import { printResult } from "../../terminal/run-command.ts";
import { flagWords } from "../../system/wording.ts";

interface SubmitFlags {
  repo?: string;
  format?: Layout;
  yes?: boolean;
  dryRun?: boolean;
  keepValues?: boolean;
  tune: boolean;
  hash: boolean;
  thorough?: boolean;
  engine?: string[];
  json?: boolean;
}

export function addSubmit(program: Command, invocation: Invocation): void {
  const command = program
    .command("submit")
    .description("Share a run as a pull request, else a gist, else a local file")
    .argument("[run]", `a model; or ${RUN_HELP} (default: last)`)
    .optionsGroup("Sending:")
    .option("--repo <owner/name>", "the results repository (default: the stored setting)")
    .option(
      "--format <format>",
      "the file's layout: llamatach or dyno (default: llamatach)",
      layout,
    )
    .addOption(
      new Option(
        "--keep-values",
        "keep the free-form values of commands, once you have read them",
      ).conflicts("yes"),
    )
    .option("-y, --yes", "do not ask first")
    .option("--dry-run", "show what would be sent and where, and send nothing");
  addOutputFlags(addFirstTuneFlags(addHashFlag(command)))
    .addHelpText(
      "after",
      examples([
        ["llamatach submit model.gguf --dry-run", "see what would be sent"],
        ["llamatach submit --repo OWNER/NAME", "send the last run, after a question"],
        ["llamatach config repo OWNER/NAME", "keep that repository for next time"],
      ]),
    )
    .action((name: string | undefined, flags: SubmitFlags) =>
      runSubmit(name ?? null, flags, invocation),
    );
}

function layout(text: string): Layout {
  const name = lowerCase(text);
  if (name === "llamatach" || name === "json") return "llamatach";
  if (name === "dyno") return name;
  throw new InvalidArgumentError("Give one of llamatach, dyno.");
}

async function runSubmit(
  name: string | null,
  flags: SubmitFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  const { submit } = await import("./submit.ts");
  const { outcomeSection, planSection, question } = await import("./report.ts");
  const progress = new (await import("../tune/index.ts")).TrialTable(io);
  const { terminalSections } = await import("../../report/document/terminal.ts");
  // The file is shown byte for byte, so no renderer may touch it.
  const showPlan = (plan: Submission, to: Output): unknown =>
    to.write(`${plan.content}\n${terminalSections([planSection(plan)], styleFor(to, io))}\n`);
  let sending = false;
  const confirm = async (plan: Submission): Promise<boolean> => {
    progress.close();
    invocation.afterInterrupt = "Nothing was sent.";
    showPlan(plan, io.stderr);
    if (!flags.yes && !(await ask(io, question(plan)))) return false;
    invocation.afterInterrupt = "The same command finishes the job, and sends nothing twice.";
    sending = true;
    return true;
  };
  const result = await progress.during(() =>
    submit(name, {
      repo: flags.repo,
      layout: flags.format,
      keepValues: flags.keepValues,
      confirm: flags.dryRun ? undefined : confirm,
      tune: flags.tune,
      hash: flags.hash,
      mode: flags.thorough ? "thorough" : "quick",
      engines: flags.engine,
      signal: io.signal,
      onEvent(event) {
        if (event.type === "start")
          invocation.afterInterrupt = "Nothing was sent. The same command resumes the tune.";
        if (!sending) progress.follow(event);
        else if (event.type === "status") io.stderr.write(`${event.message}\n`);
      },
    }),
  );
  if (flags.dryRun && !flags.json) showPlan(result, io.stdout);
  const same = flagWords({
    "--repo": flags.repo,
    "--format": flags.format === "dyno" && "dyno",
    "--keep-values": flags.keepValues,
  });
  await printResult(io, flags, result, {
    answer: () => [outcomeSection(result)],
    next: () => [flags.dryRun === true && step("Send it", "submit", name ?? result.run, same)],
  });
}
