import { quote } from "shlex";
import { HIDDEN } from "../../../engines/command/secrets.ts";
import type { Option } from "../../../engines/command/command.ts";
import type { TuneRun } from "../record.ts";
import { type Draft, type Launch, secretVariable, textOf } from "./launch.ts";

/** One that is left inside a word or after an unknown flag, such as `LD_LIBRARY_PATH=./lib`. */
const RELATIVE_PATH = /(^|[ =:,])(\.\.?|[\w-]+)\//;

/** A POSIX script. Its own arguments go on to the server. */
export function script({ wrapper, program, options, variables }: Launch, run: TuneRun): Draft {
  const word = (text: string, option?: Option): string => {
    const variable = secretVariable(text, option);
    // llama-swap's macro, in a command that came from its config.
    if (text === "${PORT}") return '"${PORT:-8080}"';
    if (!variable) return quote(text);
    return `${option ? "" : text.slice(0, -HIDDEN.length)}"\${${variable}:?}"`;
  };
  const head = [...wrapper, program].map((text) => word(text)).join(" ");
  const flags = options.map((option) => option.words.map((text) => word(text, option)).join(" "));
  return {
    lines: [
      ...(run.command &&
      RELATIVE_PATH.test([...wrapper, ...variables.flat(), ...options.map(textOf)].join(" "))
        ? [`cd ${quote(run.command.directory)} || exit`]
        : []),
      ...variables.map(([name, value]) => `export ${word(`${name}=${value}`)}`),
      [`exec ${head}`, ...flags, '"$@"'].join(" \\\n  "),
    ],
    omitted: [],
  };
}
