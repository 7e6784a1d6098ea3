import type { Results } from "../tables.ts";
import type { Style } from "../../../report/layout.ts";

export type Renderer = (results: Results, style: Style) => string;

/** Each is loaded only when it is asked for. */
export const RESULT_RENDERERS: Readonly<Record<string, () => Promise<Renderer>>> = {
  terminal: async () => (await import("./terminal.ts")).renderResults,
  markdown: async () => (await import("./markdown.ts")).resultsMarkdown,
  csv: async () => (await import("./csv.ts")).resultsCsv,
  html: async () => (await import("./page.ts")).resultsPage,
  json: async () => (results) => `${JSON.stringify(results, null, 2)}\n`,
};
