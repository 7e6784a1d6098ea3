export { checkResults, type ResultsCheck } from "./check.ts";
export type { ResultSort } from "./choices.ts";
export { notesOf } from "./report/labels.ts";
export { results, type ResultsOptions } from "./results.ts";
export type { ResultRow, Results, ResultTable } from "./tables.ts";
