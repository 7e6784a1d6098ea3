/** What `bench` found against its first side or a baseline, and its gate. */
import type { Judged } from "../../runs/run.ts";
import type { Row } from "../../measure/stats/row.ts";
import { type Block, fieldList, type Section, section } from "../document/document.ts";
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
  return gate ? { type: "lead", text: gateSentence(gate, rows) } : null;
}

export function judgedSections(run: Partial<Judged>): Section[] {
  const { rows = [], differences = [], drift = [], gate = null, against, savedAs } = run;
  const notes = judgementNotes({ rows, differences, drift, gate });
  return [
    section("Against the first", [rowTable(rows.filter(({ paired }) => paired))]),
    section(`Against the baseline ${against?.name}`, [
      rowTable(rows.filter(({ paired }) => !paired)),
    ]),
    section(null, [
      ...notes.map((text): Block => ({ type: "note", text })),
      fieldList([
        ["Baseline", against && `run ${against.id}`],
        ["Reference", drift.length > 0 && driftLabel(drift)],
        ["Saved as", savedAs && `the baseline ${savedAs}`],
      ]),
    ]),
    section("What differs", [
      {
        type: "table",
        heading: ["What", "Base", "New"],
        align: "lll",
        rows: differences.map(({ name, base, other }) => ({ cells: [name, base, other] })),
      },
    ]),
  ];
}

function rowTable(rows: readonly Row[]): Block {
  return {
    type: "table",
    heading: ["Figure", "Base", "New", "Ratio", "95% interval", "Verdict"],
    align: "lrrrrl",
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
