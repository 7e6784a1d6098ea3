import { Argument, type Command } from "commander";
import { InputError } from "../../system/errors.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { printJson } from "../../terminal/io.ts";

interface ConfigFlags {
  unset?: boolean;
  json?: boolean;
}

export function addConfig(program: Command, { io }: Invocation): void {
  const command = program
    .command("config")
    .description("Show or change a stored setting")
    .addArgument(new Argument("[name]", "the setting").choices(["repo"]))
    .argument("[value]", "for repo, the results repository that submit sends to, as OWNER/NAME")
    .option("--unset", "remove the setting");
  addOutputFlags(command)
    .addHelpText(
      "after",
      examples([
        ["llamatach config repo OWNER/NAME", "where submit opens pull requests"],
        ["llamatach config", "show the settings"],
      ]),
    )
    .action(async (name: string | undefined, value: string | undefined, flags: ConfigFlags) => {
      if (flags.unset && (name === undefined || value !== undefined)) {
        const fix = "Write it as `llamatach config repo --unset`.";
        throw new InputError("bad-usage", "--unset takes a setting's name, and no value.", fix);
      }
      const repo = flags.unset ? null : value;
      const settings = await (await import("./config.ts")).config(
        repo === undefined ? {} : { repo },
      );
      if (flags.json) return printJson(io, settings);
      // Asked for one setting, a script wants its value alone.
      if (name && repo === undefined) io.stdout.write(settings.repo ? `${settings.repo}\n` : "");
      else io.stdout.write(`repo  ${settings.repo ?? "not set"}\n`);
    });
}
