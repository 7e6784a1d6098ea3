import { InputError } from "../../system/errors.ts";
import { plainShellName } from "../../report/shell-names.ts";

export const SHELLS = ["bash", "zsh", "fish", "powershell"] as const;
export type ShellName = (typeof SHELLS)[number];

/** The shell of that name or path, or else the user's login shell. */
export function shellToComplete(
  given: string | undefined,
  env: Readonly<Record<string, string | undefined>>,
): ShellName {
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
