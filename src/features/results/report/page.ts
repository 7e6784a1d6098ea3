/** The tables as one page. It is whole without its script, which adds sorting and filtering. */
import { deviceLabel, type ResultRow, type Results, type ResultTable } from "../tables.ts";
import type { Summary } from "../../../measure/stats/summary.ts";
import { htmlPage } from "../../../report/html/page.ts";
import { type Html, html } from "../../../report/markup.ts";
import { speed, speedInterval } from "../../../report/wording.ts";
import {
  dateOf,
  engineOf,
  notesOf,
  READING_NOTE,
  settingsOf,
  tableTitle,
  countsLabel,
} from "./labels.ts";
import { browserScript } from "../../../report/html/browser-script.ts";
import { PAGE_CSS, ROWS_AT_ONCE } from "./page-style.ts";

const TITLE = "Benchmark results";

export function resultsPage(results: Results): string {
  const ranges = results.tables.some(({ rows }) => rows.some(({ tg }) => tg?.low));
  const body = html`<h1>${TITLE}</h1>
<p class="dim">${countsLabel(results)} ${READING_NOTE}${ranges && " A range is a 95% interval."}</p>
<form role="search" hidden>
<label>GPU <input type="search" data-cells="0" placeholder="e.g. 4090"></label>
<label>Model or quant <input type="search" data-cells="1,2" placeholder="e.g. qwen q4"></label>
<label>Any text <input type="search" data-cells="0,1,2,3,6" placeholder="e.g. llama-server"></label>
</form>
<p role="status"></p>
${results.tables.map(section)}`;
  const script = browserScript("features/results/report/browser/sort-and-filter.ts");
  return htmlPage({ title: TITLE, body, css: PAGE_CSS, script });
}

function section(table: ResultTable, index: number): Html {
  return html`<section>
<h2 id="table-${index}">${tableTitle(table)}</h2>
<table aria-labelledby="table-${index}">
<thead><tr><th scope="col">GPU</th><th scope="col">Model</th><th scope="col">Quant</th><th scope="col">Engine</th><th scope="col" class="number">pp t/s</th><th scope="col" class="number">tg t/s</th><th scope="col" data-newest>Date</th></tr></thead>
<tbody>
${table.rows.map(line)}</tbody>
</table>
<button data-rows="${ROWS_AT_ONCE}" hidden></button>
</section>
`;
}

function line(row: ResultRow): Html {
  const [settings, notes] = [settingsOf(row), notesOf(row)];
  const cells = [
    html`<td>${deviceLabel(row)}</td>`,
    html`<td>${row.model}${notes && html` <small class="note">${notes}</small>`}</td>`,
    html`<td>${row.quant}</td>`,
    html`<td>${engineOf(row)} <small>timed by ${row.measuredBy}${settings && `; ${settings}`}</small></td>`,
    speedCell(row.pp),
    speedCell(row.tg),
    html`<td data-key="${row.createdAt}" title="${row.file}">${dateOf(row)}</td>`,
  ];
  return html`<tr>${cells}</tr>\n`;
}

function speedCell(summary: Summary | null): Html {
  if (!summary) return html`<td class="number" data-key="">-</td>`;
  const range = summary.low !== null && html` <small>${speedInterval(summary)}</small>`;
  return html`<td class="number" data-key="${summary.median}">${speed(summary.median)}${range}</td>`;
}
