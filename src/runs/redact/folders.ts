/**
 * Cuts each path down to its last name. Any folder may be named for a person, as /scratch/ada is,
 * and a reader's files are in other folders anyway.
 */
import { anyOf, type Found, type Rewrite } from "./strings.ts";

const LONGEST_FOLDER = 1024;
const SLASH = String.raw`[/\\]`;
/** One name in a path within a text. It ends at a space, unless a shell's backslash holds that. */
const NAME = String.raw`(?:\\ |[^\s/\\"'\x60:;,|&<>()[\]{}])+`;
/** Before a slash, a name may hold more. */
const FOLDER = String.raw`(?:\\ |[^\s/\\"\x60:;,|<>=])+(?=${SLASH})`;
const ROOT = String.raw`(?:[A-Za-z]:|~[\w.-]*|\.\.|\\(?=\\))`;
const HOMES = String.raw`${SLASH}(?:home\d?|[Uu]sers|media|Documents and Settings)${SLASH}+`;
/** `C:\Users\Ada King\`: a home's name may hold spaces. */
const OWNER = String.raw`(?:[^\s/\\":;,|<>]+(?: \p{L}[\p{L}\p{N}.'-]*){1,2}(?=${SLASH})|${FOLDER}|${NAME})`;
const ANY_HOME = String.raw`(?:${ROOT}|/mnt/[a-z])?${SLASH}?${HOMES}${OWNER}`;
const IS_HOME = new RegExp(`(?:${HOMES}[^/\\\\]+|^/root)$`, "i");
/** The same on every machine. */
const SYSTEM = /^\/(?:proc|sys|dev(?!\/(?:shm|disk))|s?bin|lib(?:64)?|usr\/(?:s?bin|lib(?:64)?))\//;
/** A whole value, a flag's or a variable's, or a text in quotes: here a path may hold spaces. */
const WHOLE = new RegExp(
  String.raw`^(?:[\w-]+=)?(${ROOT}?${SLASH}.*)$|"(${ROOT}?${SLASH}[^"]*)"|'(${ROOT}?${SLASH}[^']*)'`,
  "g",
);
/** What shows such a value to be a command line, a sentence or a list of paths. */
const GOES_ON =
  /(?: -+\w|(?:[ ;,]|(?<!^[A-Z]):)["']?(?:[A-Za-z]:|~|\.{1,2})?[/\\]|: | [|&<>]|\.gguf\b).*/is;

/** The users whose homes these strings name. */
export function homeOwners(strings: readonly Found[]): string[] {
  const pattern = new RegExp(`${HOMES}(${OWNER})`, "gu");
  return strings.flatMap(({ text }) => [...text.matchAll(pattern)].map(([, name = ""]) => name));
}

export function folderRemover(
  strings: readonly Found[],
  home: string,
  users: readonly string[],
): Rewrite {
  const folders = [home, ...strings.flatMap(wholeFolders)];
  const known = anyOf(
    folders.filter(({ length }) => length > "C:/".length && length <= LONGEST_FOLDER),
  );
  const step = `${SLASH}+(?:${FOLDER}|${NAME})`;
  // Not within a word, a relative path or an address, but after a flag such as -I.
  const start = String.raw`(?:(?<![\p{L}\p{N}_./\\~*)\]}%$-])(?!(?<=:)//)|(?<=(?:^|\s)-[A-Za-z]))`;
  const path = new RegExp(
    String.raw`(?:file://|${start})((?:${known}(?![\p{L}\p{N}_-])|${ANY_HOME}|(?:${ROOT}|(?=/))${step})(?:${step})*)(${SLASH}*)`,
    "gu",
  );
  const foldersOf = new Map<string, string[]>();
  const shorten = (all: string, whole: string, end: string): string => {
    if (whole === home || IS_HOME.test(whole)) return `.${end}`;
    const [, folder = "", name = ""] = /^(.*)(?:\/|\\(?! ))(.*)$/s.exec(whole) ?? [];
    if (folder === "" || SYSTEM.test(whole)) return all;
    if (users.includes(name) && !folder.endsWith("bin")) return `.${end}`;
    // Two builds both have a llama-bench, and must stay two.
    const seen = [...new Set(foldersOf.get(name)).add(folder)];
    foldersOf.set(name, seen);
    const place = seen.indexOf(folder) + 1;
    return (place > 1 ? `dir${place}/${name}` : name) + end;
  };
  return (text) => text.replace(path, shorten);
}

function wholeFolders({ text, field, before }: Found): string[] {
  if (/(^|\.)directory$/.test(field)) return /^\.?$/.test(text) ? [] : [text];
  const isLine = /(message|_command)$/.test(field) || /^(-c|-Command)$/.test(before);
  // With a space before it, a line cannot be taken for one path, and what it quotes still can.
  return [...(isLine ? ` ${text}` : text).matchAll(WHOLE)].map(([, value, double, single]) =>
    (value ?? double ?? single ?? "").replace(GOES_ON, "").replace(/(?<![/\\])[/\\]+[^/\\]*$/, ""),
  );
}
