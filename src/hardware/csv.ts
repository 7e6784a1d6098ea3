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
