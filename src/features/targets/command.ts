import type { Command } from "commander";
import type { Step } from "../../report/next.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import { repeated } from "../../terminal/flags/values.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { step } from "../../terminal/next-steps.ts";
import { printResult, withProgress } from "../../terminal/run-command.ts";
import type { TargetList } from "./targets.ts";

interface Flags {
  path?: string[];
  force?: boolean;
  json?: boolean;
}

const ADDING: [string, string][] = [
  ["llamatach target add box me@gpu-box", "name a machine, for --target box"],
  ["llamatach target add box me@gpu-box --path '~/llama.cpp/build/bin'", "with a build off PATH"],
];
const CHECKING: [string, string][] = [["llamatach target check box", "what is ready there"]];

export function addTargetCommand(program: Command, { io }: Invocation): void {
  const load = (): Promise<typeof import("./targets.ts")> => import("./targets.ts");
  const show = (list: TargetList, flags: Flags, ...next: Step[]): Promise<void> =>
    printResult(io, flags, list, {
      answer: async () => (await import("./report.ts")).targetsAnswer(list),
      next: () => next,
    });
  const target = program
    .command("target")
    .description("Name and check the machines that --target reaches over SSH")
    .addHelpText("after", examples([...ADDING, ...CHECKING]));
  addOutputFlags(target.command("list", { isDefault: true }))
    .description("List them, which is what `target` alone does")
    .addHelpText("after", examples([["llamatach target", "every named machine"]]))
    .action(async (flags: Flags) => show(await (await load()).targets(), flags));
  addOutputFlags(target.command("add"))
    .description("Store a name for a machine. Keys and hosts stay with ssh")
    .argument("<name>", "what to call it")
    .argument("<destination>", "USER@HOST, a Host of your ssh config, or ssh://USER@HOST:PORT")
    .option("--path <there>", "a folder to put first on its PATH; may be repeated", repeated)
    .option("--force", "replace a target of that name")
    .addHelpText("after", examples(ADDING))
    .action(async (name: string, destination: string, flags: Flags) => {
      const list = await (await load()).addTarget(name, destination, flags);
      await show(list, flags, step("What is ready", "target", "check", name));
    });
  addOutputFlags(target.command("remove"))
    .alias("rm")
    .description("Forget a name. Its runs stay")
    .argument("<target>", "its name")
    .addHelpText("after", examples([["llamatach target remove box", "forget it"]]))
    .action(async (name: string, flags: Flags) =>
      show(await (await load()).removeTarget(name), flags),
    );
  addOutputFlags(target.command("check"))
    .description("Say what is ready there, and how to install the rest")
    .argument("<target>", "a name, or USER@HOST")
    .addHelpText("after", examples(CHECKING))
    .action(async (name: string, flags: Flags) => {
      const { checkTarget } = await import("./check.ts");
      const check = await withProgress(io, (observed) => checkTarget(name, observed));
      await printResult(io, flags, check, {
        answer: (await import("./report.ts")).checkAnswer,
        next: () => [step("Tune a model", "tune", "MODEL", "--target", name)],
      });
    });
}
