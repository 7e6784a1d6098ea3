import { quote } from "shlex";
import type { Option } from "../../../engines/command/command.ts";
import { FLAGS } from "../../../engines/command/flags.ts";
import { HIDDEN } from "../../../engines/command/secrets.ts";
import type { TuneRun } from "../record.ts";
import { type Draft, type Launch, secretVariable, textOf } from "./launch.ts";

/** The measured loads had the file in the page cache. A first one reads it from a disk this fast. */
const COLD_BYTES_PER_SECOND = 100e6;
const LOAD_ALLOWANCE = 3;
/** llama-swap's own least. */
const MIN_TIMEOUT_SECONDS = 15;

export function llamaSwap(
  { name, alias, wrapper, program, options, variables }: Launch,
  run: TuneRun,
): Draft {
  const spell = run.hardware.system.platform === "win32" ? windowsWord : posixWord;
  const word = (text: string, option?: Option): string => {
    const variable = secretVariable(text, option);
    return variable
      ? `${option ? "" : text.slice(0, -HIDDEN.length)}\${env.${variable}}`
      : spell(text);
  };
  // It reads its command line by line, and takes a line that starts with # for a comment.
  const broken = options.filter((option) => /\p{Cc}/u.test(textOf(option)));
  const flags = options
    .filter(
      (option) => option.name !== "host" && option.name !== "port" && !broken.includes(option),
    )
    .map((option) => option.words.map((text) => word(text, option)).join(" "));
  const command = [
    [...wrapper, program].map((text) => word(text)).join(" "),
    "--port ${PORT}",
    ...flags,
  ];
  const env = variables
    .filter(([variable]) => variable !== FLAGS.host.variable && variable !== FLAGS.port.variable)
    .map(([variable, value]) => `${variable}=${value === HIDDEN ? `\${env.${variable}}` : value}`);
  const seconds =
    LOAD_ALLOWANCE * run.winner.loadSeconds + run.model.sizeBytes / COLD_BYTES_PER_SECOND;
  return {
    lines: [
      `healthCheckTimeout: ${MIN_TIMEOUT_SECONDS + Math.ceil(seconds)}`,
      "models:",
      `  ${JSON.stringify(alias ?? name)}:`,
      "    cmd: |",
      ...command.map((line) => `      ${line}`),
      ...(env.length > 0 ? ["    env:"] : []),
      ...env.map((pair) => `      - ${JSON.stringify(pair)}`),
    ],
    omitted: broken.map(textOf),
  };
}

/** llama-swap expands `${NAME}` even inside quotes, so the user's own is cut in two. */
function posixWord(text: string): string {
  return quote(text).replaceAll("${", () => "$''{");
}

function windowsWord(text: string): string {
  if (/^[\w./\\:,=-]+$/.test(text)) return text;
  return `"${text.replace(/(\\*)("|$)/g, (_, slashes: string, end: string) => slashes + slashes + (end && '\\"'))}"`;
}
