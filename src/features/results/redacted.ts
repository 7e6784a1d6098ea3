import { redact } from "../../runs/redact/redact.ts";
import type { ResultRow, Results } from "./tables.ts";

/** For a table that is to be posted. Many rows share their names, and each is searched once. */
export function redactedResults(results: Results): Results {
  const keyOf = ({ gpu, model, otherSettings }: ResultRow): string =>
    JSON.stringify({ gpu, model, otherSettings });
  const keys = [...new Set(results.tables.flatMap(({ rows }) => rows.map(keyOf)))];
  const { names } = redact({ names: keys.map((key) => JSON.parse(key) as Partial<ResultRow>) });
  const hidden = new Map(keys.map((key, index) => [key, names[index]]));
  const tables = results.tables.map(({ workload, rows }) => ({
    workload,
    rows: rows.map((row) => ({ ...row, ...hidden.get(keyOf(row)) })),
  }));
  return { ...results, tables };
}
