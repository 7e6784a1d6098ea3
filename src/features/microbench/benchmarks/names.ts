/** How benchmarks are named, and picked by a filter. */
import { InputError } from "../../../system/errors.ts";
import type { Case, Entry } from "./catalogue.ts";
import { groupBy } from "../../../system/group-by.ts";
import { withinLimit } from "../../../system/time-limit.ts";

type Named = Pick<Case, "name" | "shape" | "place">;

const MAX_FILTER_LENGTH = 1000;
const MAX_MATCHING_MS = 2000;

/** Such as `512Ki` or `4096x1024`. */
export function sizeLabel(shape: readonly number[]): string {
  const [length = 0] = shape;
  if (shape.length > 1) return shape.join("x");
  return length >= 2 ** 20 ? `${length / 2 ** 20}Mi` : `${length / 2 ** 10}Ki`;
}

/** The name by which two runs are matched: `vec_dot/q4_K 512Ki`. */
export function figureName({ name, shape, place }: Named): string {
  // A model's matrix, which comes from memory, may have the shape of one that is timed in the cache.
  return `${name} ${sizeLabel(shape)}${shape.length > 1 && place === "cache" ? " cache" : ""}`;
}

export function partsOf(name: string): { group: string; format: string } {
  const [group = "", format = ""] = name.split("/");
  return { group, format };
}

/** A filter is a pattern, in any case, for the name, size and place: `vec_dot/q4_K 512Ki cache`. */
export function parseFilter(filter: string | null): RegExp | null {
  if (filter === null || filter.trim() === "") return null;
  try {
    if (filter.length > MAX_FILTER_LENGTH) throw new RangeError("too long");
    // `dequant_*` and `*/q4_K` are meant as a shell would read them.
    return new RegExp(filter.trim().replace(/(?<![.\\\])]|\\[a-z])\*+/gi, ".*"), "i");
  } catch {
    const fix = "Give part of a name, or a regular expression such as 'vec_dot/q[45]_K'.";
    const message = `The filter ${JSON.stringify(filter.slice(0, 80))} is not a pattern.`;
    throw new InputError("bad-filter", message, fix);
  }
}

export function select(entries: readonly Entry[], filter: RegExp | null): Entry[] {
  if (!filter) {
    return entries
      .filter(({ extra }) => !extra)
      .map((entry) => ({ ...entry, cases: entry.cases.filter(({ extra }) => !extra) }));
  }
  const found = withinLimit(MAX_MATCHING_MS, () => matching(entries, filter));
  if (found) return found;
  const fix = "Give a simpler one, with no repeat inside another.";
  throw new InputError("bad-filter", "The filter takes too long to match.", fix);
}

function matching(entries: readonly Entry[], filter: RegExp): Entry[] {
  return entries.flatMap((entry) => {
    if (filter.test(entry.name)) return entry;
    const cases = entry.cases.filter(({ name, shape, place }) =>
      filter.test(`${name} ${sizeLabel(shape)} ${place}`),
    );
    return cases.length > 0 ? { ...entry, cases } : [];
  });
}

/** A line for each group, with its formats. */
export function byGroup(names: readonly string[]): [group: string, formats: string[]][] {
  const groups = groupBy([...new Set(names)].map(partsOf), ({ group }) => group);
  return [...groups].map(([group, own]) => [group, own.map(({ format }) => format)]);
}

/** A row of a comparison has its benchmark's name, then perhaps a library's. */
export function isRowOf(row: string, benchmark: Named): boolean {
  return `${row} `.startsWith(`${figureName(benchmark)} `);
}
