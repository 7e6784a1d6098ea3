import { deviceLabel, type Results, type ResultTable } from "../tables.ts";
import { markdownTable } from "../../../report/markup.ts";
import { speed } from "../../../report/wording.ts";
import { engineOf, notesOf, READING_NOTE, settingsOf, tableTitle, tally } from "./labels.ts";

const HEADING = [
  "GPU",
  "Model",
  "Quant",
  "Engine",
  "pp t/s",
  "tg t/s",
  "Timed by",
  "Settings",
  "Notes",
];

export function resultsMarkdown(results: Results): string {
  const blocks = [...results.tables.map(section), `${tally(results)} ${READING_NOTE}`];
  return `${blocks.join("\n\n")}\n`;
}

function section(table: ResultTable): string {
  const rows = table.rows.map((row) => [
    deviceLabel(row),
    row.model,
    row.quant ?? "",
    engineOf(row),
    row.pp ? speed(row.pp.median) : "",
    row.tg ? speed(row.tg.median) : "",
    row.measuredBy,
    settingsOf(row),
    notesOf(row),
  ]);
  return `### ${tableTitle(table)}\n\n${markdownTable([HEADING, ...rows], "llllrrlll")}`;
}
