import { Command } from "commander";
import { printable } from "../../report/layout.ts";
import { FORMAT } from "../../runs/run.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import { type Io, printJson } from "../../terminal/io.ts";
import { InputError } from "../../system/errors.ts";
import { plainShellName } from "../../report/shell-names.ts";

export const SHELLS = ["bash", "zsh", "fish", "powershell"] as const;
export type ShellName = (typeof SHELLS)[number];

const INSTALL = "--install-completion";
const SHOW = "--show-completion";
const PURPOSES: Readonly<Record<string, string>> = {
  [INSTALL]: "set up Tab completion for your shell, or for the one named after it",
  [SHOW]: "print the script that does it",
};

export function addCompletionFlags(program: Command): void {
  for (const [flag, purpose] of Object.entries(PURPOSES)) program.option(flag, purpose);
}

/**
 * These flags stand for commands, with the shell as their argument, so that neither swallows a word.
 * Gives the command that the line asks for with the rest of the line, or `null` if it asks for none.
 */
export function completionCommand(
  program: Command,
  argv: readonly string[],
  io: Io,
): [Command, string[]] | null {
  const [flag = "", ...joined] = (argv[0] ?? "").split("=");
  if (![INSTALL, SHOW, "__complete"].includes(flag)) return null;
  const command = addOutputFlags(new Command(`llamatach ${flag}`).copyInheritedSettings(program))
    .description(PURPOSES[flag] ?? "")
    .argument("[shell]", `one of ${SHELLS.join(", ")} (default: that of SHELL)`)
    .addHelpText(
      "after",
      examples([
        [`llamatach ${INSTALL}`, "for your login shell"],
        [`source <(llamatach ${SHOW} bash)`, "for this bash alone"],
      ]),
    )
    .action(async (name: string | undefined, { json }: { json?: boolean }) => {
      const shell = shellToComplete(name, io.env);
      if (flag === INSTALL) return install(shell, io, json);
      if (flag === SHOW) return show(shell, io, json);
      io.stdout.write(await (await import("./answer.ts")).answer(program, shell, io.env));
    });
  return [command, [...joined, ...argv.slice(1)]];
}

async function show(shell: ShellName, io: Io, json?: boolean): Promise<void> {
  const text = (await import("./scripts.ts")).completionScript(shell);
  if (json) printJson(io, { format: FORMAT, kind: "completion", shell, text });
  else io.stdout.write(text);
}

async function install(shell: ShellName, io: Io, json?: boolean): Promise<void> {
  const { installCompletion } = await import("./install.ts");
  const { localTarget } = await import("../../system/target/local.ts");
  const { script, changed } = await installCompletion(shell, localTarget, io.signal);
  if (json) return printJson(io, { format: FORMAT, kind: "completion", shell, script, changed });
  const lines =
    changed.length > 0
      ? [
          `Installed completions for ${shell}, in:`,
          ...changed.map((path) => `  ${path}`),
          "They work in each new shell.",
        ]
      : [`Completions for ${shell} are already installed, in:`, `  ${script}`];
  io.stdout.write(printable(`${lines.join("\n")}\n`));
}

/** The shell of that name or path, or else the user's login shell. */
function shellToComplete(given: string | undefined, env: Io["env"]): ShellName {
  const asked = given ?? (env.SHELL || (process.platform === "win32" ? "powershell" : ""));
  const name = plainShellName(asked);
  const shell = SHELLS.find((one) => one === (name === "pwsh" ? "powershell" : name));
  if (shell) return shell;
  throw new InputError(
    "shell-unknown",
    asked
      ? `There are no completions for the shell "${asked}".`
      : "No shell was named, and SHELL is not set.",
    `Name one of ${SHELLS.join(", ")}, as in \`llamatach --install-completion zsh\`.`,
  );
}
