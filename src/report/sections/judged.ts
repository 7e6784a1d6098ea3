/** The rows of a comparison, what they leave open, and the gate's decision. */
import type { Gate } from "../../runs/gate/judgement.ts";
import type { Judged } from "../../runs/run.ts";
import type { Drift } from "../../measure/stats/drift.ts";
import { MAX_RUNS, isBeyond } from "../../measure/stats/gate.ts";
import type { Reason, Row } from "../../measure/stats/row.ts";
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
import { ratioInterval, times } from "../wording.ts";
import { distinct } from "../../system/distinct.ts";

/** A longer list of names says no more than their number. */
const MAX_NAMED = 6;
const TONES = {
  faster: "good",
  slower: "bad",
  "no-change": "plain",
  inconclusive: "plain",
} as const;

export function gateLead({ gate, rows = [] }: Partial<Judged>): Block | null {
  if (!gate) return null;
  const sentence = gateSentence(gate, rows);
  return lead(sentence, sentence.startsWith("Gate passed") ? "good" : "bad");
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

/** What a reader needs beside the rows. `where` names the side, if there are several. */
export function findingSection(run: Partial<Judged>, where: string = ""): Section {
  const { rows = [], differences = [], drift = [], against, savedAs } = run;
  return section(null, [
    ...judgementNotes(rows).map(note),
    lead(differences.length > 0 && `What differs${where}`),
    ...differences.map(({ name, base, other }) =>
      attached(paragraph(`  ${name}: ${base} -> ${other}`)),
    ),
    fieldList([
      ["Baseline", against && `run ${against.id}`],
      [`Reference${where}`, drift.length > 0 && driftLabel(drift)],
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
      cells: [row.name, figureValue(row.base, row.unit), ...newCells(row)],
      tone: TONES[row.verdict],
    })),
  };
}

/** Several sides against one base: for each figure, the base and then each side that has it. */
export function sidesTable(
  noun: string,
  base: string,
  sides: readonly { name: string; rows: readonly Row[] }[],
): (Block | null)[] {
  const all = sides.flatMap(({ name, rows }) => rows.map((row) => ({ side: name, row })));
  const firsts = distinct(all, ({ row }) => row.name);
  const table: Block = {
    type: "table",
    heading: ["Figure", noun, "Value", "Ratio", "95% interval", "Verdict"],
    align: "wlrrrl",
    rows: firsts.flatMap(({ row: first }) => [
      { cells: [first.name, base, figureValue(first.base, first.unit), "", "", ""] },
      ...all
        .filter(({ row }) => row.name === first.name)
        .map(({ side, row }) => ({
          cells: ["", side, ...newCells(row)],
          tone: TONES[row.verdict],
        })),
    ]),
  };
  const rows = all.map(({ side, row }) => ({ ...row, name: `${row.name} of ${side}` }));
  return [table, ...judgementNotes(rows, "The values").map(note)];
}

function newCells(row: Row): string[] {
  return [
    figureValue(row.other, row.unit),
    times(row.ratio),
    row.low === null ? "-" : ratioInterval(row).replace("95% interval ", ""),
    row.verdict === "inconclusive" && row.outcome === "passed" ? "no regression" : verdictWord(row),
  ];
}

/** How to read the rows, and why some have no verdict. */
function judgementNotes(rows: readonly Row[], values: string = "Base and New"): string[] {
  const metrics = (["higher", "lower"] as const).flatMap((better) => {
    const some = rows.filter((row) => row.unit === null && row.better === better);
    return some.length > 0 ? `For ${named(some)}, ${better} counts as better.` : [];
  });
  const open = rows.filter(({ outcome }) => outcome === "undecided");
  const reasons = [...new Set(open.flatMap((row) => row.reason ?? []))];
  const doubts = reasons.map((reason) =>
    doubt(
      reason,
      open.filter((row) => row.reason === reason),
    ),
  );
  const means = rows.some(({ low }) => low !== null) ? [`${values} are geometric means.`] : [];
  return [...means, ...metrics, ...doubts];
}

function driftLabel(drift: readonly Drift[]): string {
  const parts = drift.map(({ name, ratio, moved }) => {
    return `${name} ${times(ratio)}${moved ? " (moved)" : ""}`;
  });
  return `The machine's own speed against then: ${parts.join(", ")}`;
}

function gateSentence({ threshold, strict, passed, failure }: Gate, rows: readonly Row[]): string {
  const limit = `${Number((threshold * 100).toPrecision(6))}%`;
  const regressed = rows.filter(({ outcome }) => outcome === "regressed");
  const undecided = rows.filter(({ outcome }) => outcome === "undecided");
  if (regressed.length > 0) return `Gate failed: ${named(regressed)} got worse by over ${limit}.`;
  if (passed && undecided.length === 0) return `Gate passed: nothing got worse by over ${limit}.`;
  if (failure === "estimate") {
    const worse = undecided.filter(({ ratio }) => isBeyond(ratio, threshold));
    return `Gate failed: by the estimate, ${named(worse)} got worse by over ${limit}, though that is not proven.`;
  }
  // 0.1.0 kept no cause.
  if (failure === "part-failed" || (failure === undefined && !passed && !strict))
    return "Gate failed: part of the run failed.";
  const open =
    undecided.length > 0
      ? `a loss of over ${limit} in ${named(undecided)} is neither shown nor ruled out`
      : "some figures of the base were not measured";
  return strict ? `Gate failed: ${open}.` : `Gate undecided: ${open}. --strict fails on that.`;
}

function doubt(reason: Reason, rows: readonly Row[]): string {
  const count = (runs: number | null): string =>
    (runs ?? 0) > MAX_RUNS ? `over ${MAX_RUNS}` : `${runs}`;
  const each =
    rows.length > MAX_NAMED
      ? `${count(Math.max(...rows.map(({ runsNeeded }) => runsNeeded ?? 0)))} for all ${named(rows)}`
      : rows.map(({ name, runsNeeded }) => `${count(runsNeeded)} for ${name}`).join(", ");
  return {
    "too-few-runs": `Too few runs to tell. The runs that should do, on each side: ${each}.`,
    "many-figures": `Among this many figures, chance could explain a loss. The runs that should settle it: ${each}.`,
    "one-process": `No interval for ${named(rows)}: the samples did not come from separate processes. \`llamatach bench\` starts one for each.`,
    "machine-moved":
      "Inconclusive: the machine's own speed has moved since the base was measured. Stop other work and measure again, or save a new baseline.",
    "other-machine":
      "Inconclusive: the two were measured on different machines, so the ratio says nothing of the software. Measure both on one.",
    "not-repeated": `Inconclusive: the loss in ${named(rows)} did not show when it was measured again.`,
  }[reason];
}

function named(rows: readonly Row[]): string {
  const names = [...new Set(rows.map(({ name }) => name))];
  return names.length > MAX_NAMED ? `${names.length} figures` : names.join(", ");
}
