import { recordOf } from "../system/text-file.ts";

/** The `key: value` lines of a text. The first of a repeated key wins. */
export function parseFields(text: string, separator: string = ":"): Map<string, string> {
  const fields = new Map<string, string>();
  for (const line of text.split("\n")) {
    const at = line.indexOf(separator);
    if (at < 0) continue;
    const key = line.slice(0, at).trim();
    if (!fields.has(key)) fields.set(key, line.slice(at + separator.length).trim());
  }
  return fields;
}

/** A quantity, decimal or `0x`; `null` for `N/A`, `max`, `-1` and the like. */
export function numberOf(value: unknown): number | null {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) && number >= 0 ? number : null;
}

/** The quantity that a text starts with, as in `81559 MiB`, times its unit. */
export function amountOf(text: string | undefined, unit: number): number | null {
  const count = numberOf(/^[\d.]+/.exec(text ?? "")?.[0]);
  return count === null ? null : count * unit;
}

export function textOf(value: unknown): string | null {
  const text = typeof value === "string" ? value.trim() : "";
  return /^(\[?N\/A\]?|unknown|)$/i.test(text) ? null : text;
}

/** The JSON in a tool's output, which may follow lines of warnings. */
export function jsonOf(output: string): unknown {
  try {
    return JSON.parse(output.slice(Math.max(0, output.search(/^(\{|\[\s*[{\]])/m))));
  } catch {
    return null;
  }
}

export function recordsOf(value: unknown): Record<string, unknown>[] | null {
  return Array.isArray(value) ? value.map(recordOf) : null;
}

/**
 * The rows under the header that starts with `firstColumn`, by lower-case column name without its
 * unit in brackets; `null` with no such header. Vendors' tools quote nothing, so extra commas
 * belong to the last column. Lines of prose, which have too few, are skipped.
 */
export function parseCsv(output: string, firstColumn: string): Map<string, string>[] | null {
  const lines = output.split("\n");
  const start = lines.findIndex((line) => line.startsWith(`${firstColumn},`));
  const columns = lines[start]
    ?.split(",")
    .map((name) => name.replace(/\[.*/, "").trim().toLowerCase());
  if (columns === undefined) return null;
  const last = columns.length - 1;
  return lines.slice(start + 1).flatMap((line) => {
    const parts = line.split(",");
    if (parts.length < columns.length) return [];
    const cells = [...parts.slice(0, last), parts.slice(last).join(",")];
    return [new Map(columns.map((name, index) => [name, cells[index]?.trim() ?? ""]))];
  });
}
