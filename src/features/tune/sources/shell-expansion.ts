/** What a shell makes of one word, as far as that can be told without running anything. */
import { posix } from "node:path";
import type { Command, ParsedScript, Word as ShellWord, WordPart } from "unbash";
import {
  bounded,
  literal,
  missingArgument,
  outerVariable,
  type Piece,
  splitAtSpaces,
  type Surroundings,
  textOf,
  unknown,
  type Word,
  wordsIn,
} from "./source.ts";

/** A variable has one piece of one word, and an array a piece for each element. */
export interface Variable {
  pieces: Piece[];
  exported: boolean;
}

export interface Scope {
  /** The arguments of the script, or of the function that runs, are the array `@`. */
  variables: Map<string, Variable>;
  /** The files that were sourced so far, any of which may have set a variable. */
  sourced: string[];
  directory: Word | null;
  around: Surroundings;
}

const ARRAY = /^"?\$(?:\{(\w+)\[@\]\}|\{?@\}?)"?$/;

/** The name of the array, if the word is all of one. */
function arrayIn({ text }: ShellWord): string | undefined {
  const match = ARRAY.exec(text);
  return match ? (match[1] ?? "@") : undefined;
}

/** With `splits`, as an argument. Without, as the value of an assignment, which is one word. */
export function expand(word: ShellWord, scope: Scope, splits: boolean = true): Word[] {
  const array = scope.variables.get(arrayIn(word) ?? "");
  if (array && splits) {
    const elements = wordsIn(array);
    if (word.text.startsWith('"')) return elements;
    return elements.flatMap(splitAtSpaces).filter((one) => one.length > 0);
  }
  // A pattern for -ot matches no file, and so stays as it is.
  const isGlob = word.parts?.some(({ type }) => type === "Glob") && !word.value.includes("=");
  if (splits && isGlob) return [needsRunning(word.text)];

  const words: Word[] = [[]];
  for (const part of word.parts ?? [null]) {
    const value = part ? fragmentsOf(part, scope) : literal(word.value);
    const isCut = splits && /^(Simple|Parameter|Command)Expansion$/.test(part?.type ?? "");
    const [first = [], ...more] = isCut ? splitAtSpaces(value) : [value];
    for (const fragment of bounded(first)) words.at(-1)?.push(fragment);
    for (const one of more) words.push(one);
  }
  const start = words[0]?.[0];
  if (start && /^~(\/|$)/.test(word.text))
    words[0]?.splice(0, 1, { text: scope.around.home + start.text.slice(1) });
  return words.filter((one) => one.length > 0 || !splits).map(bounded);
}

export function expandWhole(word: ShellWord, scope: Scope): Word {
  return expand(word, scope, false)[0] ?? [];
}

export function folderOf({ directory, around }: Scope, path: string = "."): string {
  return posix.resolve(around.folder, textOf(directory ?? []), path);
}

function fragmentsOf(part: WordPart, scope: Scope): Word {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
    case "AnsiCQuoted":
      return literal(part.value);
    case "DoubleQuoted":
    case "LocaleString":
      return [{ text: "" }, ...part.parts.flatMap((inner) => fragmentsOf(inner, scope))];
    case "SimpleExpansion":
      return valueOf(part.text.slice(1), scope);
    case "ParameterExpansion": {
      const { parameter, operation, prefix } = part;
      const value = valueOf(parameter, scope);
      if (part.index && !/^[@*]$/.test(part.index.text) && parameter !== "BASH_SOURCE")
        return needsRunning(part.text);
      if (prefix || (operation && operation.type !== "Default")) return needsRunning(part.text);
      if (!operation || operation.operator.endsWith("?")) return value;
      const isUnset = textOf(value) !== "" && value.every((one) => one.unset || !one.text);
      if (!isUnset && value.some((one) => one.unknown)) return value;
      const isSet = !isUnset && (textOf(value) !== "" || !operation.operator.startsWith(":"));
      if (operation.operator.endsWith("+"))
        return isSet ? expandWhole(operation.operand, scope) : [];
      if (isSet) return value;
      const usual = expandWhole(operation.operand, scope);
      if (operation.operator.endsWith("="))
        scope.variables.set(parameter, {
          pieces: [{ words: [usual], span: null }],
          exported: false,
        });
      return usual;
    }
    case "CommandExpansion":
      return outputOf(part.script, { ...scope }) ?? needsRunning(part.text);
    case "ArithmeticExpansion":
    case "BraceExpansion":
    case "ProcessSubstitution":
      return needsRunning(part.text);
    default:
      return literal(part.text);
  }
}

function valueOf(name: string, scope: Scope): Word {
  const own = scope.variables.get(name === "*" ? "@" : name);
  if (own) return wordsIn(own).flatMap((word, at) => (at > 0 ? [{ text: " " }, ...word] : word));
  if (/^[1-9]\d*$/.test(name)) {
    const given = wordsIn(scope.variables.get("@") ?? { pieces: [] });
    // One that is not known may be any number of words.
    const unsure = given.slice(0, Number(name)).find((word) => word.some((one) => one.unknown));
    return unsure ?? given[Number(name) - 1] ?? missingArgument(`$${name}`);
  }
  if (name === "PWD") return literal(folderOf(scope));
  const { path } = scope.around;
  if (path && (name === "0" || name === "BASH_SOURCE")) return literal(path);
  if (!/^[A-Za-z_]/.test(name)) return needsRunning(`$${name}`);
  const [file] = scope.sourced;
  return outerVariable(name, scope.around).map((one) =>
    one.unset && file
      ? { ...one, unset: false, unknown: `${name} may be set by ${file}, which is not read` }
      : one,
  );
}

/** Of the few programs by which a script finds its own folder, and the CPUs. */
function outputOf(script: ParsedScript | undefined, scope: Scope): Word | null {
  const commands = script?.commands.flatMap(({ command }) =>
    command.type === "AndOr" ? command.commands : command,
  );
  let output: string | undefined = "";
  for (const command of commands ?? []) {
    if (command.type !== "Command") return null;
    const words = argumentsOf(command).flatMap((word) => expand(word, scope));
    if (words.flat().some((fragment) => fragment.unknown)) return null;
    const [program, path] = words.map(textOf).filter((word) => !word.startsWith("-"));
    if (program === "cd") scope.directory = literal(folderOf(scope, path));
    else if (program === "dirname") output = posix.dirname(path ?? "");
    else if (program === "nproc" && words.length === 1) output = String(scope.around.cpus);
    else if (/^(pwd|realpath|readlink)$/.test(program ?? "")) output = folderOf(scope, path);
    else return null;
  }
  return commands ? literal(output) : null;
}

export function argumentsOf({ name, args }: Command): ShellWord[] {
  return [name, ...args].filter((word) => word?.type === "Word");
}

function needsRunning(text: string): Word {
  return unknown(text, `only running it would tell what ${text} gives`);
}
