/** A number in a program's output, found by a pattern or a JSON path. */
import { stripVTControlCharacters } from "node:util";
import { InputError, messageOf } from "../../system/errors.ts";
import type { Direction } from "../../measure/stats/figure.ts";
import { numberOf, wholeNumber } from "./metric-number.ts";
import { withinLimit } from "../../system/time-limit.ts";

export interface Metric {
  name: string;
  better: Direction;
  /** A pattern, or the keys and indices of a path. */
  finder: RegExp | (string | number)[];
}

/** `several` is set where other matches held other numbers. */
export type Reading = { value: number; several: boolean } | { problem: string };

// .key  [0]  [-1]  ["any key"]
const STEP = /\.?\[(-?\d+)\]|\.?\["([^"]*)"\]|\.?\['([^']*)'\]|\.([\p{L}\p{N}_-]+)/guy;
/** Progress dots and the like, on which a pattern can take a time that grows as their square. */
const LONG_RUN = /(\D)\1{99}(?=\1{100})/g;
const SEARCH_SECONDS = 5;
const EXAMPLES =
  "Give a pattern with a group around the number, as '([\\d.]+) tokens/s', or a JSON path, as '$[0].avg_ts'.";

export function parseMetric(text: string, better: Direction): Metric {
  const refuse = (cause: string): InputError =>
    new InputError("bad-metric", `The metric ${JSON.stringify(text)} ${cause}.`, EXAMPLES);
  if (text.trim() === "") throw refuse("is empty");
  const path = pathOf(text.trim());
  if (path) return { name: text.trim().replace(/^\$?\.?(?=.)/, ""), better, finder: path };
  if (/^\$[.[]/.test(text)) throw refuse("is not a path of plain keys and indices");
  let finder: RegExp;
  try {
    finder = new RegExp(text.replaceAll("(?P<", "(?<"), "dgm");
  } catch (error) {
    throw refuse(`is not a valid pattern (${messageOf(error).split(": ").at(-1)})`);
  }
  // With an empty alternative it matches anything, and so shows its groups.
  const [named, ...others] = Object.keys(new RegExp(`${finder.source}|`).exec("")?.groups ?? {});
  if (others.length > 0) throw refuse("names several groups, and a metric is one number");
  return { name: named ?? text, better, finder };
}

/** The last match on stdout or, with none there, on stderr. */
export function readMetric({ finder }: Metric, outputs: readonly string[]): Reading {
  for (const output of outputs) {
    const text = stripVTControlCharacters(output).replace(/\r\n?/g, "\n");
    const found = withinLimit(1000 * SEARCH_SECONDS, () =>
      finder instanceof RegExp
        ? matchesIn(text.replace(LONG_RUN, ""), finder)
        : valuesIn(text, finder),
    );
    if (!found) return { problem: `the search for it took over ${SEARCH_SECONDS} s` };
    if (found.length === 0) continue;
    const value = numberOf(found.at(-1));
    return typeof value === "number" ? { value, several: new Set(found).size > 1 } : value;
  }
  return {
    problem: finder instanceof RegExp ? "nothing matches it" : "no JSON there has that path",
  };
}

function pathOf(text: string): (string | number)[] | null {
  const steps = text.replace(/^\$/, "").replace(/^(?=[\p{L}_])/u, ".");
  const parts = [...steps.matchAll(STEP)];
  if (steps !== "." && parts.map(([part]) => part).join("") !== steps) return null;
  return parts.map(([, index, ...keys]) => (index ? Number(index) : keys.join("")));
}

function matchesIn(text: string, pattern: RegExp): unknown[] {
  return [...text.matchAll(pattern)].flatMap(({ indices }) => {
    const [whole, ...groups] = indices ?? [];
    const named = Object.values(indices?.groups ?? groups);
    const span = named.length > 0 ? named.find((one) => one !== undefined) : whole;
    return span && whole && span[1] > span[0] ? wholeNumber(text, span, whole, pattern) : [];
  });
}

function valuesIn(text: string, path: readonly (string | number)[]): unknown[] {
  return documentsIn(text).flatMap((document) => {
    const value = path.reduce((holder, step): unknown => {
      if (Array.isArray(holder))
        return /^-?\d+$/.test(`${step}`) ? holder.at(Number(step)) : undefined;
      const has = typeof holder === "object" && holder !== null && Object.hasOwn(holder, step);
      return has ? (holder as Record<string, unknown>)[step] : undefined;
    }, document);
    return value === undefined ? [] : [value];
  });
}

/** The whole text, or each line and each indented block of JSON among other lines. */
function documentsIn(text: string): unknown[] {
  const whole = parsed(text);
  if (whole.length > 0) return whole;
  const blocks = text.match(/^[[{] *\n(?:[ \t].*\n|\n)*[\]}]|^[ \t]*[[{].*/gm) ?? [];
  return blocks.flatMap(parsed);
}

function parsed(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}
