import { quote } from "shlex";
import { HIDDEN } from "../../engines/command/secrets.ts";
import type { Option } from "../../engines/command/command.ts";
import { type Draft, type Launch, secretVariable } from "./launch.ts";

/** A POSIX script. Its own arguments go on to the server. */
export function script({ wrapper, program, options, variables }: Launch): Draft {
  const word = (text: string, option?: Option): string => {
    const variable = secretVariable(text, option);
    if (!variable) return quote(text);
    return `${option ? "" : text.slice(0, -HIDDEN.length)}"\${${variable}:?}"`;
  };
  const head = [...wrapper, program].map((text) => word(text)).join(" ");
  const flags = options.map((option) => option.words.map((text) => word(text, option)).join(" "));
  return {
    lines: [
      ...variables.map(([name, value]) => `export ${word(`${name}=${value}`)}`),
      [`exec ${head}`, ...flags, '"$@"'].join(" \\\n  "),
    ],
    omitted: [],
  };
}
