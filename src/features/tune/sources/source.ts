/** A server's command as its user keeps it: its words, and where in the text each is written. */
import { quote } from "shlex";
import { InputError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";

/** A stretch of one word. */
export interface Fragment {
  text: string;
  /** The variable of the user's environment that gave it. */
  variable?: string;
  /** Why its text is not known. That matters only if a trial needs the word. */
  unknown?: string;
  /** It is unknown only because nothing sets it, so a default takes its place. */
  unset?: boolean;
}

export type Word = Fragment[];
export type Span = readonly [start: number, end: number];

/** One token of the text, which a variable or a macro may turn into any number of words. */
export interface Piece {
  words: Word[];
  /** `null` if it cannot be edited where it is. */
  span: Span | null;
  /** The value of a variable that only this piece reads, which is the better place for a new one. */
  valueSpan?: Span;
}

export interface Source {
  /** What tells it from the file's other servers. */
  names: string[];
  pieces: Piece[];
  /** What the text sets before it starts the server. */
  variables: Record<string, Word>;
  directory: Word | null;
  warnings: Warning[];
  /** Why it cannot be tuned. That matters only if it is the one that is meant. */
  refusal?: string | undefined;
  /** A word in the text's own syntax. */
  quote: (word: Word) => string;
}

/** What a text may refer to, of the machine that runs it. */
export interface Surroundings {
  env: Readonly<Record<string, string | undefined>>;
  home: string;
  /** The current folder. */
  folder: string;
  cpus: number;
  windows: boolean;
  /** The file that holds the text. */
  path: string | null;
}

export const MAX_SOURCE_BYTES: number = 1024 * 1024;
/** Variables and macros can double a text again and again. */
export const MAX_COMMAND_CHARS: number = 128 * 1024;

export const MAX_WORDS = 2048;

export function literal(text: string): Word {
  return [{ text }];
}

export function textOf(word: Word): string {
  return word.map(({ text }) => text).join("");
}

export function wordsIn({ pieces }: { pieces: readonly Piece[] }): Word[] {
  return pieces.flatMap(({ words }) => words);
}

export function unknown(text: string, reason: string): Word {
  return [{ text, unknown: reason }];
}

export function outerVariable(name: string, { env }: Surroundings): Word {
  const text = Object.hasOwn(env, name) ? env[name] : undefined;
  return text === undefined
    ? [{ text: `\${${name}}`, variable: name, unknown: `${name} is not set`, unset: true }]
    : [{ text, variable: name }];
}

/** Of `$1` or `%1`. */
export function missingArgument(text: string): Word {
  return [
    { text, unknown: `the script is read without arguments, so ${text} is not set`, unset: true },
  ];
}

export function notRead(file: string): Warning {
  const message = `${file} is not read, so the trials lack what it sets. Set that before you run llamatach.`;
  return { id: "file-not-sourced", message };
}

/** Cuts at white space, as an unquoted variable is. */
export function splitAtSpaces(word: Word): Word[] {
  const words: Word[] = [[]];
  for (const fragment of word) {
    const texts = fragment.unknown ? [fragment.text] : fragment.text.split(/\s+/);
    for (const [index, text] of texts.entries()) {
      if (index > 0) words.push([]);
      if (text) words.at(-1)?.push(texts.length > 1 ? { text } : fragment);
    }
  }
  return words;
}

/** Replaces each match of `reference`, a global pattern. */
export function substituted(
  text: string,
  reference: RegExp,
  value: (match: RegExpExecArray) => Word,
): Word {
  const word: Word = [];
  let end = 0;
  for (const match of text.matchAll(reference)) {
    word.push({ text: text.slice(end, match.index) }, ...value(match));
    end = match.index + match[0].length;
  }
  return bounded([...word, { text: text.slice(end) }].filter((one) => one.text || one.variable));
}

export function bounded(word: Word): Word {
  const chars = word.reduce((sum, { text }) => sum + text.length + 1, 0);
  if (chars <= MAX_COMMAND_CHARS) return word;
  throw tooLong();
}

export function tooLong(): InputError {
  return unreadable(
    `It expands to over ${MAX_COMMAND_CHARS} characters, or ${MAX_WORDS} words.`,
    "Shorten it.",
  );
}

export function unreadable(cause: string, fix: string): InputError {
  return new InputError("command-unreadable", `The command cannot be read. ${cause}`, fix);
}

/** Gives the number of the line at each offset of a text. */
export function lineFinder(text: string): (offset: number) => number {
  const lines = new Uint32Array(text.length + 1).fill(1);
  for (let at = 0; at < text.length; at++)
    lines[at + 1] = (lines[at] ?? 1) + Number(text[at] === "\n");
  return (offset) => lines[offset] ?? 1;
}

/** Blanks out each match, so that all else keeps its place. */
export function blanked(text: string, pattern: RegExp): string {
  return text.replace(pattern, (found) => " ".repeat(found.length));
}

export function shellQuote(word: Word): string {
  return (
    word
      .map(({ text, variable }) => (variable ? `"\${${variable}}"` : text && quote(text)))
      .join("") || "''"
  );
}
