/** The rows of a comparison, what they leave open, and the gate's decision. */
import type { Judged } from "../../runs/run.ts";
import type { Row } from "../../measure/stats/row.ts";
import {
  attached,
  type Block,
  fieldList,
  lead,
  note,
  paragraph,
  type Section,
  section,
} from "../document/document.ts";
import { figureValue, verdictWord } from "../figures.ts";
import { driftLabel, gateSentence, judgementNotes } from "../judgement.ts";
import { ratioInterval, times } from "../wording.ts";

const TONES = {
  faster: "good",
  slower: "bad",
  "no-change": "plain",
  inconclusive: "plain",
} as const;

export function gateLead({ gate, rows = [] }: Partial<Judged>): Block | null {
  return gate ? lead(gateSentence(gate, rows), gate.passed ? "good" : "bad") : null;
}

/** What a run found against its first side or a baseline. */
export function judgedSections(run: Partial<Judged>): Section[] {
  const { rows = [], against } = run;
  return [
    section("Against the first", [rowTable(rows.filter(({ paired }) => paired))]),
    section(`Against the baseline ${against?.name}`, [
      rowTable(rows.filter(({ paired }) => !paired)),
    ]),
    findingSection(run),
  ];
}

/** What a reader needs beside the rows. */
export function findingSection(run: Partial<Judged>): Section {
  const { rows = [], differences = [], drift = [], against, savedAs } = run;
  return section(null, [
    ...judgementNotes(rows).map(note),
    lead(differences.length > 0 && "What differs"),
    ...differences.map(({ name, base, other }) =>
      attached(paragraph(`  ${name}: ${base} -> ${other}`)),
    ),
    fieldList([
      ["Baseline", against && `run ${against.id}`],
      ["Reference", drift.length > 0 && driftLabel(drift)],
    ]),
    paragraph(savedAs && `Saved as the baseline ${savedAs}.`),
  ]);
}

export function rowTable(rows: readonly Row[]): Block {
  return {
    type: "table",
    heading: ["Figure", "Base", "New", "Ratio", "95% interval", "Verdict"],
    // The end of a name may be all that tells it apart.
    align: "wrrrrl",
    rows: rows.map((row) => ({
      cells: [
        row.name,
        figureValue(row.base, row.unit),
        figureValue(row.other, row.unit),
        times(row.ratio),
        row.low === null ? "-" : ratioInterval(row).replace("95% interval ", ""),
        verdictWord(row),
      ],
      tone: TONES[row.verdict],
    })),
  };
}
