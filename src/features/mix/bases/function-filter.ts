/** Which functions `--function` means. */
import { InputError } from "../../../system/errors.ts";
import { bareName } from "../../profile/index.ts";

const SHOWN_NAMES = 5;

/** Each of `asked` is a whole name, a pattern with `*`, or else a part of a name in any case. */
export function matchNames(asked: readonly string[], names: readonly string[]): Set<string> {
  const all = [...new Set(names)];
  return new Set(
    asked.flatMap((wanted) => {
      const starred = wanted.includes("*");
      const whole = all.filter(
        (name) =>
          fits(name, wanted) ||
          ((starred || name.includes(wanted)) && fits(bareName(name), wanted)),
      );
      if (whole.length > 0) return whole;
      return all.filter((name) => name.toLowerCase().includes(wanted.toLowerCase()));
    }),
  );
}

/** Those of `all` that are asked for, or all of them if none is. Throws if none matches. */
export function askedOf<T extends { name: string }>(
  asked: readonly string[],
  all: T[],
  place: string,
): T[] {
  if (asked.length === 0) return all;
  const names = all.map(({ name }) => name);
  const matched = matchNames(asked, names);
  if (matched.size === 0) throw noSuchFunction(asked, names, place);
  return all.filter(({ name }) => matched.has(name));
}

/** `names` come in the order in which to suggest them. */
export function noSuchFunction(
  asked: readonly string[],
  names: readonly string[],
  place: string,
): InputError {
  const words = asked.flatMap((wanted) => wanted.toLowerCase().match(/[a-z\d]{3,}/g) ?? []);
  const likeness = (name: string): number =>
    words.filter((word) => name.toLowerCase().includes(word)).length;
  const near = [...new Set(names)]
    .map((name) => ({ name, likeness: likeness(name) }))
    .sort((a, b) => b.likeness - a.likeness)
    .slice(0, SHOWN_NAMES);
  const list = near.map(({ name }) => `\n  ${name}`).join("");
  const message = `No function ${place} matches ${asked.map((name) => `"${name}"`).join(" or ")}.`;
  const fix = `It may have been inlined into its caller.${list && ` Among those there are:${list}`}`;
  return new InputError("function-not-found", message, fix);
}

function fits(name: string, pattern: string): boolean {
  const [first = "", ...pieces] = pattern.split("*");
  const last = pieces.pop();
  if (last === undefined || !name.startsWith(first)) return name === pattern;
  let at = first.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return name.slice(at).endsWith(last);
}
