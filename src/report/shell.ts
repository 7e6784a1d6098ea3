import { quote } from "shlex";
import { WIDTH } from "./layout.ts";

export type Shell = "posix" | "powershell";

export function shellOf(platform: string): Shell {
  return platform === "win32" ? "powershell" : "posix";
}

export function shellWords(argv: readonly string[], shell: Shell): string[] {
  return argv.map(shell === "posix" ? posixWord : powershellWord);
}

/** A command to copy, broken between flags so that it fits the terminal. */
export function commandLines(argv: readonly string[], shell: Shell): string[] {
  const words = shellWords(argv, shell);
  // PowerShell takes a quoted first word for a string, unless told to call it.
  if (shell === "powershell" && words[0] !== argv[0]) words[0] = `& ${words[0]}`;
  const groups: string[] = [];
  for (const word of words) {
    groups.push(word.startsWith("-") || groups.length === 0 ? word : `${groups.pop()} ${word}`);
  }
  const more = shell === "posix" ? " \\" : " `";
  const lines: string[] = [];
  let line = `  ${groups[0] ?? ""}`;
  for (const group of groups.slice(1)) {
    if (line.length + 1 + group.length + more.length <= WIDTH) line += ` ${group}`;
    else {
      lines.push(line + more);
      line = `    ${group}`;
    }
  }
  return [...lines, line];
}

function posixWord(word: string): string {
  if (!/\p{Cc}/u.test(word)) return quote(word);
  const escaped = word.replace(/[\p{Cc}'\\]/gu, (char) =>
    [...Buffer.from(char)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join(""),
  );
  return `$'${escaped}'`;
}

function powershellWord(word: string): string {
  // A bare comma makes an array, and curly quotes end a string as straight ones do.
  return /^[\w./\\:-]+$/.test(word) ? word : `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
}
