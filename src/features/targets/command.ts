import type { Command } from "commander";
import type { TargetList } from "./targets.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type Io, printJson, styleFor } from "../../terminal/io.ts";
import { repeated } from "../../terminal/flags/values.ts";
import { printAnswer, step } from "../../terminal/next-steps.ts";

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
  const target = program
    .command("target")
    .description("Name and check the machines that --target reaches over SSH")
    .addHelpText("after", examples([...ADDING, ...CHECKING]));
  addOutputFlags(target.command("list", { isDefault: true }))
    .description("List them, which is what `target` alone does")
    .addHelpText("after", examples([["llamatach target", "every named machine"]]))
    .action(async (flags: Flags) => show(io, await (await load()).targets(), flags));
  addOutputFlags(target.command("add"))
    .description("Store a name for a machine. Keys and hosts stay with ssh")
    .argument("<name>", "what to call it")
    .argument("<destination>", "USER@HOST, a Host of your ssh config, or ssh://USER@HOST:PORT")
    .option("--path <there>", "a folder to put first on its PATH; may be repeated", repeated)
    .option("--force", "replace a target of that name")
    .addHelpText("after", examples(ADDING))
    .action(async (name: string, destination: string, flags: Flags) => {
      await show(io, await (await load()).addTarget(name, destination, flags), flags);
      if (!flags.json) await printAnswer(io, "", [step("What is ready", "target", "check", name)]);
    });
  addOutputFlags(target.command("remove"))
    .alias("rm")
    .description("Forget a name. Its runs stay")
    .argument("<target>", "its name")
    .addHelpText("after", examples([["llamatach target remove box", "forget it"]]))
    .action(async (name: string, flags: Flags) =>
      show(io, await (await load()).removeTarget(name), flags),
    );
  addOutputFlags(target.command("check"))
    .description("Say what is ready there, and how to install the rest")
    .argument("<target>", "a name, or USER@HOST")
    .addHelpText("after", examples(CHECKING))
    .action(async (name: string, flags: Flags) => {
      const { checkTarget } = await import("./check.ts");
      const { renderTargetCheck } = await import("./report.ts");
      const progress = new (await import("../../terminal/progress.ts")).Progress(io);
      const check = await progress.during(() =>
        checkTarget(name, { signal: io.signal, onEvent: (event) => progress.report(event) }),
      );
      if (flags.json) return printJson(io, check);
      await printAnswer(io, renderTargetCheck(check, styleFor(io.stdout, io)), [
        step("Tune a model", "tune", "MODEL", "--target", name),
      ]);
    });
}

async function show(io: Io, list: TargetList, { json }: Flags): Promise<void> {
  if (json) printJson(io, list);
  else io.stdout.write((await import("./report.ts")).renderTargets(list.targets));
}
