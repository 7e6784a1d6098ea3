/** The servers that a POSIX shell script starts. It is followed on paper, and never run. */
import { type Assignment, type Command, forEachChild, parse, type SyntaxNode } from "unbash";
import type { Word as ShellWord } from "unbash";
import { mattersToSpeed } from "../../../system/variables.ts";
import { withoutUnset } from "./unset.ts";
import { likelyServers } from "./servers.ts";
import { argumentsOf, expand, expandWhole, folderOf, type Scope } from "./shell-expansion.ts";
import {
  lineFinder,
  literal,
  MAX_WORDS,
  notRead,
  outerVariable,
  type Piece,
  shellQuote,
  type Source,
  type Surroundings,
  textOf,
  tooLong,
  unknown,
  unreadable,
  wordsIn,
} from "./source.ts";

const DECLARES = /^(export|declare|typeset|local|readonly)$/;
/** Each of these may run, or not. */
const BRANCHES = /^(If|Case|For|ArithmeticFor|While|Select)$/;
/** These set the variables that they name, to what only a run would tell. */
const READS = /^(read|mapfile|readarray|getopts|let)$/;
/** Functions that call each other can take any time. */
const MAX_CALLS = 200;
const MAX_OPEN_BRACKETS = 64;

/** Variables for which `exports` holds reach the server though the script does not export them. */
export function readScript(
  text: string,
  around: Surroundings,
  exports: (name: string) => boolean = () => false,
): Source[] {
  const tooDeep = unreadable("It is nested too deeply.", "Give the server's own command after --.");
  // The parser reads an open bracket's text again for each one around it.
  if (text.split("$(").length - text.split(")").length > MAX_OPEN_BRACKETS) throw tooDeep;
  try {
    return likelyServers(commandsOf(text, around, exports), text);
  } catch (error) {
    throw error instanceof RangeError ? tooDeep : error;
  }
}

function commandsOf(
  text: string,
  around: Surroundings,
  exports: (name: string) => boolean,
): Source[] {
  // Of the same length, so that every word keeps its place.
  const script = parse(text.replaceAll("\\\r\n", " \\\n").replaceAll("\r", " "));
  const [error] = script.errors ?? [];
  if (error) {
    const cause = `A shell would stop at line ${lineFinder(text)(error.pos)}: ${error.message}.`;
    throw unreadable(cause, "Close each quote and bracket, and quote any ( ) or | in a value.");
  }
  const reader = new ScriptReader(text, exports);
  const variables = new Map([["@", { pieces: [], exported: false }]]);
  reader.follow(script, { variables, sourced: [], directory: null, around });
  return reader.commands;
}

class ScriptReader {
  readonly commands: Source[] = [];
  readonly #text: string;
  readonly #exports: (name: string) => boolean;
  readonly #lineAt: (offset: number) => number;
  readonly #functions = new Map<string, SyntaxNode>();
  /** The names that each running function has made its own. */
  readonly #locals: string[][] = [];
  #calls = 0;
  #stopsAtUnset = false;
  readonly #readings = new Map<string, number>();
  #exportsAll = false;

  constructor(text: string, exports: (name: string) => boolean) {
    this.#text = text;
    this.#lineAt = lineFinder(text);
    this.#exports = exports;
    for (const [, name = ""] of text.matchAll(/\$\{?(\w+)/g))
      this.#readings.set(name, (this.#readings.get(name) ?? 0) + 1);
  }

  follow(node: SyntaxNode, scope: Scope): void {
    if (node.type === "Command") this.#run(node, scope);
    else if (node.type === "AndOr") {
      let sure = true;
      for (const [index, command] of node.commands.entries()) {
        if (sure) this.follow(command, scope);
        else this.#perhaps(command, scope);
        const name = command.type === "Command" ? (command.name?.value ?? "export") : "";
        sure &&= node.operators[index] === "&&" && /^(cd|export|source|\.)$/.test(name);
      }
    } else if (BRANCHES.test(node.type)) {
      if (node.type === "For") this.#forget(node.name.value, node, scope);
      forEachChild(node, (child) => this.#perhaps(child, scope));
    } else if (node.type === "Function") this.#define(node.name, node.body);
    else if (node.type === "ArithmeticCommand") this.#forgetAll(node.body, node, scope);
    else if (node.type === "Subshell" || (node.type === "Pipeline" && node.commands.length > 1))
      forEachChild(node, (child) => this.follow(child, copyOf(scope)));
    else if (node.type !== "Word") forEachChild(node, (child) => this.follow(child, scope));
  }

  /** A server in there sees what is set before it. One after it cannot know. */
  #perhaps(node: SyntaxNode, scope: Scope): void {
    const inner = copyOf(scope);
    this.follow(node, inner);
    for (const [name, variable] of inner.variables) {
      if (variable !== scope.variables.get(name))
        this.#forget(name, node, scope, variable.exported);
    }
    if (inner.directory !== scope.directory)
      scope.directory = unknown("", `the folder depends on ${this.#place(node)}`);
  }

  #forgetAll(text: string, node: SyntaxNode, scope: Scope): void {
    for (const [name] of text.matchAll(/\b[A-Za-z_]\w*/g)) this.#forget(name, node, scope);
  }

  #forget(name: string, node: SyntaxNode, scope: Scope, exports: boolean = false): void {
    const exported = exports || (scope.variables.get(name)?.exported ?? false);
    const word = unknown(
      `\${${name}}`,
      `${name === "@" ? "$@" : name} depends on ${this.#place(node)}`,
    );
    scope.variables.set(name, { pieces: [{ words: [word], span: null }], exported });
  }

  #place({ pos }: SyntaxNode): string {
    return `what line ${this.#lineAt(pos)} does when it runs`;
  }

  #run(command: Command, scope: Scope): void {
    const assignments = command.prefix.filter((one) => one.type === "Assignment");
    const words = argumentsOf(command);
    const name = command.name?.value;
    const operands = words.slice(1).filter(({ value }) => !value.startsWith("-"));
    if (name === undefined) for (const one of assignments) this.#assign(one, scope, false);
    else if (this.#functions.has(name)) this.#call(assignments, words, scope);
    else if (DECLARES.test(name)) {
      const exported = name === "export" || words.some(({ value }) => /^-\w*x/.test(value));
      const isLocal =
        !/^(export|readonly)$/.test(name) && !words.some(({ value }) => value === "-g");
      for (const one of command.args) {
        if (isLocal) this.#locals.at(-1)?.push(one.type === "Assignment" ? one.name : one.value);
        if (one.type === "Assignment") this.#assign(one, scope, exported);
        else if (exported) {
          const known = scope.variables.get(one.value);
          if (known) scope.variables.set(one.value, { ...known, exported });
        }
      }
    } else if (name === "popd" || (name === "cd" && words[1]?.value === "-"))
      scope.directory = unknown("", `the folder depends on ${this.#place(command)}`);
    else if (name === "cd" || name === "pushd") {
      const to = operands[0] ? expandWhole(operands[0], scope) : literal(scope.around.home);
      const isLost = scope.directory?.some((one) => one.unknown) && !textOf(to).startsWith("/");
      if (!isLost)
        scope.directory = to.some((one) => one.unknown) ? to : literal(folderOf(scope, textOf(to)));
    } else if (READS.test(name))
      this.#forgetAll(
        operands.map(({ value }) => value).join(" ") || "REPLY MAPFILE",
        command,
        scope,
      );
    else if (name === "printf" && words[1]?.value === "-v")
      this.#forgetAll(words[2]?.value ?? "", command, scope);
    else if (name === "unset") for (const one of operands) this.#unset(one, scope);
    else if (name === "set") this.#set(words.slice(1), scope);
    else if (name === "shift") this.#shift(operands[0], command, scope);
    else if (name === "source" || name === ".") scope.sourced.push(operands[0]?.text ?? name);
    else if (name === "eval") {
      const cause = `Only running it would tell what the eval on line ${this.#lineAt(command.pos)} does.`;
      throw unreadable(cause, "Write out what it does, or give the server's own command after --.");
    } else this.#note(command, assignments, words, scope);
  }

  #define({ value: name, pos }: ShellWord, body: SyntaxNode): void {
    // Which of the two holds may depend on a branch.
    if ((this.#functions.get(name) ?? body).pos !== body.pos)
      throw unreadable(`Line ${this.#lineAt(pos)} defines ${name} a second time.`, "Keep one.");
    this.#functions.set(name, body);
  }

  #call(
    assignments: readonly Assignment[],
    [name, ...given]: readonly ShellWord[],
    scope: Scope,
  ): void {
    const body = this.#functions.get(name?.value ?? "");
    if (!name || !body) return;
    if (++this.#calls > MAX_CALLS) {
      const cause = `By line ${this.#lineAt(name.pos)}, it has called functions over ${MAX_CALLS} times.`;
      throw unreadable(cause, "Give the server's own command after --.");
    }
    const outer = new Map(scope.variables);
    const pieces = given.flatMap((word) => this.#pieces(word, scope));
    for (const one of assignments) this.#assign(one, scope, true);
    setArguments(pieces, scope);
    this.#locals.push(["@", ...assignments.map((one) => one.name)]);
    // It may end before it has set all that it names.
    if (/\breturn\b/.test(this.#text.slice(body.pos, body.end))) this.#perhaps(body, scope);
    else this.follow(body, scope);
    for (const local of this.#locals.pop() ?? []) {
      const old = outer.get(local);
      if (old) scope.variables.set(local, old);
      else scope.variables.delete(local);
    }
  }

  /** Its options, and then the new arguments. */
  #set(words: readonly ShellWord[], scope: Scope): void {
    const values = words.map(({ value }) => value);
    const end = values.findIndex(
      (value, at) =>
        value === "--" || !(/^[-+]/.test(value) || /^[-+]\w*o$/.test(values[at - 1] ?? "")),
    );
    const options = end < 0 ? values : values.slice(0, end);
    if (options.some((value) => /^(\+\w*a\w*)$/.test(value))) this.#exportsAll = false;
    this.#exportsAll ||= options.some((value) => /^-\w*a|^allexport$/.test(value));
    this.#stopsAtUnset ||= options.some((value) => /^-\w*u|^nounset$/.test(value));
    if (end < 0) return;
    const given = words.slice(end + Number(values[end] === "--"));
    setArguments(
      given.flatMap((word) => this.#pieces(word, scope)),
      scope,
    );
  }

  #shift(operand: ShellWord | undefined, node: SyntaxNode, scope: Scope): void {
    const given = wordsIn(scope.variables.get("@") ?? { pieces: [] });
    const count = Number(operand?.value ?? 1);
    if (given.length === 0 || count > given.length) return;
    if (
      Number.isNaN(count) ||
      given
        .slice(0, count)
        .flat()
        .some((one) => one.unknown)
    )
      this.#forget("@", node, scope);
    else setArguments([{ words: given.slice(count), span: null }], scope);
  }

  #unset({ value: name, pos }: ShellWord, scope: Scope): void {
    // The trials would inherit it.
    if (Object.hasOwn(scope.around.env, name) && mattersToSpeed(name))
      throw unreadable(
        `Line ${this.#lineAt(pos)} unsets ${name}, which is set here.`,
        "Unset it first.",
      );
    const word = outerVariable(name, { ...scope.around, env: {} });
    scope.variables.set(name, { pieces: [{ words: [word], span: null }], exported: false });
  }

  /** Where a shell takes for its own what was meant for the server. */
  #lostWords(command: Command, words: readonly ShellWord[]): string | undefined {
    const input = command.redirects.find(
      (one) => one.operator === "<" && one.target?.value !== "/dev/null",
    );
    if (input) return `Line ${this.#lineAt(input.pos)} has a <placeholder>, or reads a file with <`;
    const space = words.find(({ text }) => /^\\[ \t]$/.test(text));
    if (space)
      return `Line ${this.#lineAt(space.pos)} has a space after its \\, which ends the command`;
    const isCut = /^;\w/.test(this.#text.slice(command.end, command.end + 2));
    return isCut
      ? `The ; on line ${this.#lineAt(command.end)} ends the command, since it is not in quotes`
      : undefined;
  }

  #note(
    command: Command,
    assignments: readonly Assignment[],
    words: readonly ShellWord[],
    scope: Scope,
  ): void {
    const prefix = assignments.map(({ name, value, pos, end }): Piece => {
      const word = value.type === "Word" ? expandWhole(value, scope) : [];
      return { words: [[{ text: `${name}=` }, ...word]], span: [pos, end] };
    });
    const started = words.slice(words.findIndex(({ value }) => !/^(exec|nohup|time)$/.test(value)));
    const exported = [...scope.variables].filter(([, variable]) => variable.exported);
    const all = [...prefix, ...started.flatMap((word) => this.#pieces(word, scope))];
    // In pasted text it may be a macro, or a variable of a shell that we do not see.
    const isStrict = this.#stopsAtUnset || scope.around.path === null;
    const { pieces, warnings } = isStrict
      ? { pieces: all, warnings: [] }
      : withoutUnset(all, this.#text);
    this.commands.push({
      names: [],
      pieces,
      refusal: this.#lostWords(command, words),
      variables: Object.fromEntries(exported.map(([name, one]) => [name, wordsIn(one)[0] ?? []])),
      directory: scope.directory,
      warnings: [...scope.sourced.map(notRead), ...warnings],
      quote: shellQuote,
    });
  }

  #assign(assignment: Assignment, scope: Scope, exports: boolean): void {
    const { name, value, append, index } = assignment;
    if (index) return this.#forget(name, assignment, scope, exports);
    const old = scope.variables.get(name);
    const inherited = Object.hasOwn(scope.around.env, name);
    const exported =
      exports || (old?.exported ?? inherited) || this.#exportsAll || this.#exports(name);
    let pieces: Piece[];
    if (value.type === "ArrayValue") {
      const elements = value.elements.flatMap((word) => this.#pieces(word, scope));
      pieces = [...((append && old?.pieces) || []), ...elements];
      if (wordsIn({ pieces }).length > MAX_WORDS) throw tooLong();
    } else if (append) {
      const start = old ? wordsIn(old).flat() : inherited ? outerVariable(name, scope.around) : [];
      pieces = [{ words: [[...start, ...expandWhole(value, scope)]], span: null }];
    } else pieces = [{ words: [expandWhole(value, scope)], span: [value.pos, value.end] }];
    scope.variables.set(name, { pieces, exported });
  }

  /** Flags that are kept in a variable which nothing else reads are edited there. */
  #pieces(word: ShellWord, scope: Scope): Piece[] {
    const here: Piece = { words: expand(word, scope), span: [word.pos, word.end] };
    const given = scope.variables.get("@")?.pieces ?? [];
    if (word.text === '"$@"' && given.length > 0) return given;
    const [, name = "", isArray] = /^"?\$\{?(\w+)(\[@\])?\}?"?$/.exec(word.text) ?? [];
    const variable = scope.variables.get(name);
    if (!variable || variable.exported || this.#readings.get(name) !== 1) return [here];
    if (isArray) return wordsIn(variable).length === here.words.length ? variable.pieces : [here];
    const span = variable.pieces[0]?.span;
    const written = span ? this.#text.slice(...span) : "$";
    if (!span || /[$`\\]/.test(written)) return [here];
    if (here.words.length < 2) return [{ ...here, valueSpan: span }];
    const inner = [...written.slice(1, -1).matchAll(/\S+/g)].map(({ 0: text, index }): Piece => {
      const start = span[0] + 1 + index;
      return { words: [literal(text)], span: [start, start + text.length] };
    });
    return /^("[^"]*"|'[^']*')$/.test(written) ? inner : [here];
  }
}

function setArguments(pieces: Piece[], scope: Scope): void {
  if (wordsIn({ pieces }).length > MAX_WORDS) throw tooLong();
  scope.variables.set("@", { pieces, exported: false });
}

function copyOf(scope: Scope): Scope {
  return { ...scope, variables: new Map(scope.variables) };
}
