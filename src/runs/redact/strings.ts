/** Walks the strings of a JSON value. */

export interface Found {
  text: string;
  /** The keys that lead to it, as `engines.id`. */
  field: string;
  /** In a list of strings, the one before it, which may be its flag. */
  before: string;
}

export type Rewrite = (text: string) => string;

export function mapStrings<T>(value: T, change: (found: Found) => string): T {
  const visit = (item: unknown, field: string, before: unknown): unknown => {
    if (typeof item === "string")
      return change({ text: item, field, before: typeof before === "string" ? before : "" });
    if (Array.isArray(item)) return item.map((one, index) => visit(one, field, item[index - 1]));
    if (typeof item !== "object" || item === null) return item;
    const entries = Object.entries(item).map(([key, one]) => [
      // A key that is no plain name is data, as in a journal.
      /^\w+$/.test(key) ? key : visit(key, field, null),
      visit(one, field ? `${field}.${key}` : key, null),
    ]);
    return Object.fromEntries(entries);
  };
  return visit(value, "", null) as T;
}

export function stringsOf(value: unknown): Found[] {
  const all: Found[] = [];
  mapStrings(value, (found) => {
    all.push(found);
    return found.text;
  });
  return all;
}

/** A pattern for any of these texts, the longest first. */
export function anyOf(texts: Iterable<string>): string {
  const sorted = [...new Set(texts)].filter(Boolean).sort((a, b) => b.length - a.length);
  const escaped = sorted.map((text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  return `(?:${escaped.join("|") || "(?!)"})`;
}
