import type { MicrobenchRun } from "../record.ts";
import {
  type Block,
  type Document,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { benchmarkSections } from "./charts.ts";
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
import { profileSections } from "./profile.ts";
import { groupTables, overviewTable, variantTables } from "./tables.ts";
import { libraryLabel, ofLibrary } from "./wording.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";
import type { Shell } from "../../../report/shell-names.ts";

export function microbenchDocument(run: MicrobenchRun, _shell: Shell): Document {
  const { rows = [], libraries } = run;
  const first = libraries.find(({ failure }) => !failure);
  const ofFirst = first ? ofLibrary(run.benchmarks, first) : [];
  const overview = overviewTable(ofFirst, run.formats);
  const document = studyDocument(run, [
    section(null, [
      gateLead(run),
      regressedFields(rows),
      { type: run.gate ? "text" : "lead", text: fastestSentence(ofFirst) },
      rows.length > 0 && { type: "text", text: verdictCounts(rows) },
      raceTable(run),
      note(methodNotes(run).join(" ")),
      { type: "warnings", warnings: allWarnings(run) },
    ]),
    section(
      "Formats",
      first && overview.rows.length > 1
        ? [
            overview,
            note(`${libraryLabel(first, run)}. Speeds are Gelem/s, in the cache unless marked.`),
          ]
        : [],
    ),
    section("Variants", variantTables(run)),
    ...libraries.map((library): Section => {
      const own = ofLibrary(run.benchmarks, library);
      const notes = [layoutNote(own), ...absenceNotes(ofLibrary(run.absent, library))];
      return section(`Benchmarks of ${libraryLabel(library, run)}`, [
        ...groupTables(own),
        ...notes.map(note),
      ]);
    }),
    ...judgedSections({ ...run, rows: [...rows, ...run.race] }),
    ...profileSections(run.profile),
  ]);
  return { ...document, sections: [...document.sections, ...benchmarkSections(run)] };
}

function note(text: string): Block | null {
  return text === "" ? null : { type: "note", text };
}
