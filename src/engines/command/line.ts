/** A whole command in one string, as a script or llama-swap's config holds it. */
import { homedir } from "node:os";
import { quote, split } from "shlex";
import { InputError } from "../../system/errors.ts";

const LITERAL = /'[^']*'|"(?:[^"\\]|\\[^])*"|\\[^]|\$\{PORT\}/;
const COMMENT = /(?<=^|\s)#.*/;
const HOME = /(?<=^|\s)~(?=\/)/;
/** Inside a word these may be part of a pattern, such as -ot's, so only a word's start counts. */
const SHELL_SYNTAX = /(?<=^|\s)(?:\d?[<>]|[|&;`])|\$(?:\(|\{?[A-Za-z_]\w*\}?)/;
const PIECE = new RegExp(
  `(${LITERAL.source})|(${COMMENT.source})|(${HOME.source})|${SHELL_SYNTAX.source}`,
  "g",
);

export function splitLine(line: string, homeFolder: string = homedir()): string[] {
  const joined = line.replace(/^\uFEFF/, "").replace(/\\(\r?\n)/g, "$1");
  const plain = joined.replace(
    PIECE,
    (syntax, literal?: string, comment?: string, home?: string) => {
      if (literal ?? comment) return literal ?? "";
      if (home) return quote(homeFolder);
      const fix =
        "Leave redirections out, and write each variable's value, or give the command without the outer quotes.";
      throw new InputError(
        "command-not-server",
        `Only a shell can read the ${syntax} in the command.`,
        fix,
      );
    },
  );
  try {
    return split(plain);
  } catch {
    const fix = "Close it, or give the command without the outer quotes.";
    throw new InputError(
      "command-not-server",
      "The command has a quote that is never closed.",
      fix,
    );
  }
}
