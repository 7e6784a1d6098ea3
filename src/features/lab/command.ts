import { type Command, Option } from "commander";
import { InputError } from "../../system/errors.ts";
import {
  addAlias,
  addFileFlag,
  addOutputFlags,
  addRunsFlag,
  addSveFlag,
  addTargetFlag,
  addTimeoutFlag,
  examples,
} from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import type { Action, LabFlags } from "./action.ts";
import { addGenTokensFlag, addPromptFlag, addSamplerFlags } from "../../terminal/flags/request.ts";
import { lowerCase, whole } from "../../terminal/flags/values.ts";

const VARIANTS_HELP = "such as gpt2_avx2, or only avx2 (default: all)";

export function addLab(program: Command, invocation: Invocation): void {
  const lab = program
    .command("lab")
    .description("Write a matrix kernel for GPT-2, then check it and race it")
    .addHelpText(
      "after",
      examples([
        ["llamatach lab init", "write the C sources to gpt2-lab"],
        ["llamatach lab compare", "race scalar, SIMD and 8-bit kernels"],
        ["llamatach lab compare --watch", "check and time matmul_user.c on each save"],
      ]),
    )
    .helpCommand(false)
    .exitOverride((error) => {
      if (error.code !== "commander.help") throw error;
      const fix = "Start with `llamatach lab init`.";
      throw new InputError("bad-usage", "lab needs one of its commands.", fix);
    });
  const lazily =
    <T>(pick: (actions: typeof import("./action.ts"), flags: LabFlags) => Action<T>) =>
    async (argument: T, flags: LabFlags): Promise<void> => {
      await pick(await import("./action.ts"), flags)(argument, flags, invocation);
    };

  addOutputFlags(lab.command("init"))
    .description("Write the sources. A file that is there is never changed")
    .argument("[folder]", "default: gpt2-lab, or this folder if it is a lab")
    .addHelpText("after", examples([["llamatach lab init kernels", "in a folder of your choice"]]))
    .action(lazily((actions) => actions.init));

  addLabFlags(lab.command("build"))
    .description("Compile the variants that have changed, with symbols")
    .argument("[variant...]", VARIANTS_HELP)
    .addHelpText(
      "after",
      examples([
        ["llamatach lab build", "all that this machine can run"],
        ["llamatach lab build --arch arm64 --kleidiai ~/kleidiai", "for Arm, on any machine"],
      ]),
    )
    .action(lazily((actions) => actions.build));

  addRunFlags(lab.command("check"), "gpt2 once it is downloaded, else tiny")
    .description("Test each kernel against a reference")
    .argument("[variant...]", VARIANTS_HELP)
    .addHelpText(
      "after",
      examples([
        ["llamatach lab check user", "your own kernel"],
        ["llamatach lab check sve --arch arm64 --sve-bits 512", "an Arm kernel, in qemu"],
      ]),
    )
    .action(lazily((actions) => actions.check));

  const run = lab
    .command("run")
    .description("Write text with one variant")
    .argument("<variant>", "such as gpt2_avx2, or only avx2");
  addRunFlags(addSamplerFlags(addGenTokensFlag(addPromptFlag(run), "150"), 0.8))
    .addHelpText(
      "after",
      examples([['llamatach lab run avx2 -p "The moon is" -n 40', "go on from a prompt"]]),
    )
    .action(lazily((actions) => actions.run));

  const compare = lab
    .command("compare")
    .description("Check and race the variants, with their roofline, hotspot and mix")
    .argument("[variant...]", `${VARIANTS_HELP}; the scalar one always runs`)
    .addOption(
      new Option("--watch", "compare gpt2_user and those named, again on each save").conflicts(
        "json",
      ),
    );
  addRunsFlag(addGenTokensFlag(compare, "150, or 32 with --watch"), "5, or 3 with --watch");
  addRunFlags(addFileFlag(compare))
    .addHelpText(
      "after",
      examples([
        ["llamatach lab compare -o lab.html", "all the variants, also as a page"],
        ["llamatach lab compare avx2 --watch", "your kernel against AVX2, as you edit it"],
        ["llamatach lab compare --arch arm64", "Arm's kernels in qemu: instructions, and no speed"],
      ]),
    )
    .action(lazily((actions, flags) => (flags.watch ? actions.watch : actions.compare)));
}

function addLabFlags(command: Command, model: string = "gpt2"): Command {
  return addOutputFlags(
    addTargetFlag(command)
      .option(
        "--model <model>",
        `gpt2, distilgpt2, gpt2-medium, tiny, or a weights file (default: ${model}; tiny in qemu)`,
      )
      .option("-d, --dir <folder>", "the lab (default: this folder if it is one, else gpt2-lab)")
      .option("--arch <arch>", "arm64 cross-compiles, and runs in qemu", lowerCase)
      .option("--kleidiai <folder>", "where KleidiAI is; it is remembered (default: the system's)"),
  );
}

function addRunFlags(command: Command, model?: string): Command {
  command.option("-t, --threads <n>", "threads (default: 1)", whole);
  // As the binaries spell it.
  addAlias(command, "--matmul-threads <n>");
  return addLabFlags(addTimeoutFlag(addSveFlag(command)), model);
}
