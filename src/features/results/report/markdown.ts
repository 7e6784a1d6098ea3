import { deviceLabel, type ResultRow, type Results, type ResultTable } from "../tables.ts";
import { markdownTable } from "../../../report/markup.ts";
import { speed } from "../../../report/wording.ts";
import { engineOf, notesOf, READING_NOTE, settingsOf, tableTitle, countsLabel } from "./labels.ts";

const COLUMNS: Readonly<Record<string, (row: ResultRow) => string>> = {
  GPU: deviceLabel,
  Model: ({ model }) => model,
  Quant: ({ quant }) => quant ?? "",
  Engine: engineOf,
  "pp t/s": ({ pp }) => (pp ? speed(pp.median) : ""),
  "tg t/s": ({ tg }) => (tg ? speed(tg.median) : ""),
  "Timed by": ({ measuredBy }) => measuredBy,
  Settings: settingsOf,
  Notes: notesOf,
};

export function resultsMarkdown(results: Results): string {
  const blocks = [...results.tables.map(section), `${countsLabel(results)} ${READING_NOTE}`];
  return `${blocks.join("\n\n")}\n`;
}

function section(table: ResultTable): string {
  const rows = table.rows.map((row) => Object.values(COLUMNS).map((cell) => cell(row)));
  return `### ${tableTitle(table)}\n\n${markdownTable([Object.keys(COLUMNS), ...rows], "llllrrlll")}`;
}
