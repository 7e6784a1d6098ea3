/** Mistakes in a command that no trial would show, or would show unclearly. */
import { InputError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import type { ServerCommand } from "./command.ts";

/** Files that the server reads at its start, and that the trials leave out. */
const READ_AT_START = /^(--(api-key|ssl-key|ssl-cert|grammar|json-schema)-file|-jf)$/;

export async function checkFlags(target: Target, { options }: ServerCommand): Promise<void> {
  for (const {
    spelling,
    words: [flag = "", value = ""],
  } of options) {
    if (/^--[\w-]+=/.test(flag)) {
      const message = `llama-server does not take ${spelling}=VALUE.`;
      throw new InputError("command-bad-flag", message, `Write ${spelling} VALUE, with a space.`);
    }
    if (READ_AT_START.test(spelling) && !(await target.stat([target.resolve(value)]))[0]) {
      const message = `There is no file ${target.resolve(value)} for ${spelling}.`;
      throw new InputError(
        "command-bad-flag",
        message,
        "Run llamatach in the folder that the server starts in.",
      );
    }
  }
}
