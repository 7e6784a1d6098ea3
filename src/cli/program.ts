import { Command } from "commander";
import { VERSION } from "../system/version.ts";
import { commandsFor } from "./commands.ts";
import { addCompletionFlags } from "./completion/command.ts";
import { examples } from "../terminal/flags/flags.ts";
import { HELP } from "./help.ts";
import type { Invocation } from "../terminal/invocation.ts";

/** With the command of that name or, if there is none, with all. */
export async function buildProgram(invocation: Invocation, name?: string): Promise<Command> {
  const { stdout, stderr } = invocation.io;
  const program = new Command("llamatach")
    .description("Finds the fastest way to run a GGUF model on this machine, and proves it.")
    .version(VERSION, "-V, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .enablePositionalOptions()
    .exitOverride()
    .configureHelp(HELP)
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: () => {},
    })
    .addHelpText(
      "after",
      `${examples([
        ["llamatach tune demo", "try it on GPT-2"],
        [
          "llamatach tune -- llama-server -m model.gguf -ngl 20",
          "beat the command that you run now",
        ],
        ["llamatach profile model.gguf", "see where an engine's time goes"],
        ["llamatach lab init", "write a kernel"],
      ])}\n\n\`llamatach COMMAND --help\` gives a command's flags and examples.`,
    );
  addCompletionFlags(program);
  for (const add of await commandsFor(name)) add(program, invocation);
  return program;
}
