/** What `microbench` prints. `report` has the rest. */

import type { MicrobenchList, MicrobenchRun } from "../record.ts";
import type { Row } from "../../../measure/stats/row.ts";
import { type Block, type Section, section } from "../../../report/document/document.ts";
import { terminalSections } from "../../../report/document/terminal.ts";
import { findingBlocks, gateSentence, rowLines } from "../../../report/judgement.ts";
import { page, type Style, table, wrap } from "../../../report/layout.ts";
import { warningLines } from "../../../report/wording.ts";
import {
  absenceNotes,
  allWarnings,
  fastestSentence,
  layoutNote,
  methodNotes,
  raceTable,
  regressedFields,
  verdictCounts,
} from "./findings.ts";
import { briefProfileSections } from "./profile.ts";
import { groupTables, overviewTable, variantTables } from "./tables.ts";
import { libraryLabel, ofLibrary } from "./wording.ts";
import { sizeLabel } from "../kernels/names.ts";

/** More benchmarks than one group has get a row for each format instead. */
const MAX_BENCHMARKS = 60;
const MAX_ROWS = 16;

export function renderMicrobench(run: MicrobenchRun, style: Style): string {
  const { rows = [], differences = [], drift = [], gate, against, savedAs } = run;
  const lines = (...blocks: Parameters<typeof section>[1]): string[] =>
    sectionLines([section(null, blocks)], style);
  const compared = (title: string, some: Row[]): string[] => {
    if (some.length === 0) return [];
    const shown = mostChanged(some);
    const rest =
      shown.length < some.length
        ? wrap(verdictCounts(some) + (shown.length > 0 ? " These changed most." : ""))
        : [];
    return [
      ...wrap(title).map(style.bold),
      ...rest,
      ...(shown.length > 0 ? rowLines(shown, style) : []),
    ];
  };
  const alone = run.libraries.length === 1 && rows.length === 0;
  const brief = run.race.length > 0 || (!alone && run.benchmarks.length > MAX_ROWS);
  return page([
    gate ? wrap(gateSentence(gate, rows)).map(gate.passed ? style.good : style.bad) : [],
    lines(
      gate &&
        rows.filter(({ outcome }) => outcome === "regressed").length > 1 &&
        regressedFields(rows),
    ),
    lines(alone && { type: "lead", text: fastestSentence(run.benchmarks) }, raceTable(run)),
    compared(
      `Against ${run.libraries[0] && libraryLabel(run.libraries[0], run)}`,
      rows.filter(({ paired }) => paired),
    ),
    compared(
      `Against the baseline ${against?.name} (run ${against?.id})`,
      rows.filter(({ paired }) => !paired),
    ),
    lines(...(run.race.length <= MAX_BENCHMARKS * run.libraries.length ? variantTables(run) : [])),
    ...findingBlocks({ rows, differences, drift, gate: null }, style),
    brief ? [] : sectionLines(timeSections(run), style),
    run.profile ? sectionLines(briefProfileSections(run.profile), style) : [],
    [methodNotes(run).join(" "), ...absenceNotes(run.absent)]
      .flatMap((note) => wrap(note))
      .map(style.dim),
    warningLines(allWarnings(run), style),
    savedAs ? wrap(`Saved as the baseline ${savedAs}.`) : [],
  ]);
}

function timeSections(run: MicrobenchRun): Section[] {
  return run.libraries.map((library) => {
    const own = ofLibrary(run.benchmarks, library);
    const where = `${libraryLabel(library, run)} on ${run.hardware.cpu.name ?? "this CPU"}`;
    const overview = overviewTable(own, run.formats);
    const short = own.length > MAX_BENCHMARKS && overview.rows.length > MAX_ROWS;
    const note = short ? "" : layoutNote(own);
    const blocks: Block[] = short
      ? [{ type: "text", text: `${where}, in Gelem/s:` }, overview]
      : [{ type: "text", text: `${where}:` }, ...groupTables(own)];
    return section(null, own.length > 0 ? [...blocks, note && { type: "note", text: note }] : []);
  });
}

/** All of a few rows. Of many, those with a verdict: the regressions first, then the largest. */
function mostChanged(rows: Row[]): Row[] {
  if (rows.length <= MAX_ROWS) return rows;
  const weight = ({ ratio, outcome }: Row): number =>
    Math.abs(Math.log(ratio)) + (outcome === "regressed" ? 100 : 0);
  const changed = rows.filter(({ verdict }) => verdict === "faster" || verdict === "slower");
  return changed.sort((a, b) => weight(b) - weight(a)).slice(0, MAX_ROWS);
}

function sectionLines(sections: Section[], style: Style): string[] {
  const text = terminalSections(sections, style).trimEnd();
  return text === "" ? [] : text.split("\n");
}

/** A line for each name, so that it can be searched. */
export function renderList(
  { benchmarks, absent, libraries, unfit }: MicrobenchList,
  style: Style,
): string {
  const rows = [...new Set(benchmarks.map(({ name }) => name))].map((name) => {
    const own = benchmarks.filter((one) => one.name === name);
    const sizes = new Set(own.map(({ shape, place }) => `${sizeLabel(shape)} ${place}`));
    return [name, [...sizes].join(", "), own[0]?.extra ? "+" : ""];
  });
  const variants = libraries.map(({ variant, failure }) =>
    failure ? `${variant} (it does not load)` : variant,
  );
  const notes = [
    benchmarks.some(({ extra }) => extra) ? "+ Timed only when a filter names it." : [],
    absenceNotes(absent),
    `Variants: ${[...new Set(variants)].join(", ")}.`,
    unfit.length > 0 ? `This CPU cannot run ${unfit.join(", ")}.` : [],
  ].flat();
  return page([table(rows, "lsl"), notes.flatMap((note) => wrap(note)).map(style.dim)]);
}
