import type { MicrobenchRun } from "../record.ts";
import {
  type Document,
  lead,
  note,
  paragraph,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { benchmarkSections } from "./charts.ts";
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
import { profileSections } from "./profile.ts";
import { groupTables, overviewTable, variantTables } from "./tables.ts";
import { libraryLabel, ofLibrary } from "./wording.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";

export function microbenchDocument(run: MicrobenchRun): Document {
  const { rows = [], libraries } = run;
  const first = libraries.find(({ failure }) => !failure);
  const ofFirst = first ? ofLibrary(run.benchmarks, first) : [];
  const overview = overviewTable(ofFirst, run.formats);
  const units =
    first && `${libraryLabel(first, run)}. Speeds are Gelem/s, in the cache unless marked.`;
  const document = studyDocument(run, [
    section(null, [
      gateLead(run),
      regressedFields(rows),
      (run.gate ? paragraph : lead)(fastestSentence(ofFirst)),
      paragraph(rows.length > 0 && verdictCounts(rows)),
      raceTable(run),
      note(methodNote(run)),
      warningList(allWarnings(run)),
    ]),
    section("Formats", first && overview.rows.length > 1 ? [overview, note(units)] : []),
    section("Variants", variantTables(run)),
    ...libraries.map((library) => {
      const own = ofLibrary(run.benchmarks, library);
      const notes = [layoutNote(own), ...absenceNotes(ofLibrary(run.absent, library))];
      const blocks = [...groupTables(own), ...notes.map(note)];
      return section(`Benchmarks of ${libraryLabel(library, run)}`, blocks);
    }),
    ...judgedSections({ ...run, rows: [...rows, ...run.race] }),
    ...profileSections(run.profile),
  ]);
  return { ...document, sections: [...document.sections, ...benchmarkSections(run)] };
}
