/** What `microbench` prints. `report` has the rest. */
import type { Row } from "../../../measure/stats/row.ts";
import {
  attached,
  type Block,
  lead,
  note,
  paragraph,
  plainTable,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { findingSection, gateLead, rowTable } from "../../../report/sections/judged.ts";
import { sizeLabel } from "../benchmarks/names.ts";
import type { LibraryId, MicrobenchList, MicrobenchRun } from "../record.ts";
import {
  absenceNotes,
  allWarnings,
  fastestSentence,
  layoutNote,
  methodNote,
  raceTable,
  regressedFields,
  verdictCounts,
} from "./findings.ts";
import { briefProfileSections } from "./profile.ts";
import { groupTables, overviewTable, variantTables } from "./tables.ts";
import { libraryLabel, ofLibrary } from "./wording.ts";
import { groupBy } from "../../../system/group-by.ts";

/** More benchmarks than one group has get a row for each format instead. */
const MAX_BENCHMARKS = 60;
const MAX_ROWS = 16;
const SIZES_WIDTH = 52;

export function microbenchAnswer(run: MicrobenchRun): Section[] {
  const { rows = [], gate, against, libraries, race } = run;
  const [first] = libraries;
  const [paired, unpaired] = [rows.filter((row) => row.paired), rows.filter((row) => !row.paired)];
  const regressed = rows.filter(({ outcome }) => outcome === "regressed");
  const alone = libraries.length === 1 && rows.length === 0;
  const brief = race.length > 0 || (!alone && run.benchmarks.length > MAX_ROWS);
  return [
    section(null, [
      gateLead(run),
      gate && regressed.length > 1 && regressedFields(rows),
      lead(alone && fastestSentence(run.benchmarks)),
      raceTable(run),
      ...changeBlocks(`Against ${first && libraryLabel(first, run)}`, paired),
      ...changeBlocks(`Against the baseline ${against?.name}`, unpaired),
      ...(race.length <= MAX_BENCHMARKS * libraries.length ? variantTables(run) : []),
    ]),
    findingSection(run),
    ...(brief ? [] : libraries.map((library) => timeSection(run, library))),
    ...(run.profile ? briefProfileSections(run.profile) : []),
    section(null, [
      note([methodNote(run), ...absenceNotes(run.absent)].join("\n")),
      warningList(allWarnings(run)),
    ]),
  ];
}

/** A line for each name, so that it can be searched. */
export function listAnswer({ benchmarks, absent, libraries, unfit }: MicrobenchList): Section[] {
  const rows = [...groupBy(benchmarks, ({ name }) => name)].flatMap(([name, own]) => {
    return [false, true].flatMap((extra) => {
      const sizes = sizesText(own.filter((one) => one.extra === extra));
      return sizes.map((text) => [name, text, extra ? "+" : ""]);
    });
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
  return [section(null, [plainTable(["", "", ""], "lsl", rows), note(notes.join("\n"))])];
}

/** In lines that fit beside a name. Shapes that differ only in their tokens are one: `64x64x{1,2}`. */
function sizesText(benchmarks: MicrobenchList["benchmarks"]): string[] {
  const ends = new Map<string, Set<string>>();
  for (const { shape, place } of benchmarks) {
    const key = `${shape.length > 2 ? `${sizeLabel(shape.slice(0, -1))}x*` : sizeLabel(shape)} ${place}`;
    ends.set(key, (ends.get(key) ?? new Set<string>()).add(String(shape.at(-1))));
  }
  const lines: string[] = [];
  for (const [key, last] of ends) {
    const text = key.replace("*", last.size > 1 ? `{${[...last].join()}}` : [...last].join());
    const joined = `${lines.at(-1)}, ${text}`;
    if (lines.length > 0 && joined.length <= SIZES_WIDTH) lines[lines.length - 1] = joined;
    else lines.push(text);
  }
  return lines;
}

function timeSection(run: MicrobenchRun, library: LibraryId): Section {
  const own = ofLibrary(run.benchmarks, library);
  if (own.length === 0) return section(null, []);
  const where = `${libraryLabel(library, run)} on ${run.hardware.cpu.name ?? "this CPU"}`;
  const overview = overviewTable(own, run.formats);
  return own.length > MAX_BENCHMARKS && overview.rows.length > MAX_ROWS
    ? section(null, [paragraph(`${where}, in Gelem/s:`), overview])
    : section(null, [paragraph(`${where}:`), ...groupTables(own), note(layoutNote(own))]);
}

/** All of a few rows. Of many, those with a verdict: the regressions first, then the largest. */
function changeBlocks(title: string, rows: Row[]): (Block | null)[] {
  if (rows.length === 0) return [];
  if (rows.length <= MAX_ROWS) return [lead(title), attached(rowTable(rows))];
  const weight = ({ ratio, outcome }: Row): number =>
    Math.abs(Math.log(ratio)) + (outcome === "regressed" ? 100 : 0);
  const changed = rows.filter(({ verdict }) => verdict === "faster" || verdict === "slower");
  const shown = changed.sort((a, b) => weight(b) - weight(a)).slice(0, MAX_ROWS);
  const counts = verdictCounts(rows) + (shown.length > 0 ? " These changed most." : "");
  return [lead(title), attached(paragraph(counts)), attached(rowTable(shown))];
}
