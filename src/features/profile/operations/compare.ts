/** What `compare` gives for two profiles by operation. It is not stored. */
import { formatTime } from "../../../system/units.ts";
import {
  type Block,
  type Document,
  fieldList,
  lead,
  note,
  type Section,
  section,
  type Table,
  warningList,
} from "../../../report/document/document.ts";
import { times } from "../../../report/wording.ts";
import type { Side } from "../../../runs/gate/judgement.ts";
import { FORMAT } from "../../../runs/run.ts";
import { InputError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { carried, mismatches } from "../compare/comparison.ts";
import { PHASE_LABELS } from "../report/wording.ts";
import { type Cell, cellsOf, layerMap } from "./map.ts";
import { VIEW_LABELS } from "./report.ts";
import { type OperationNode, type OperationPhase, type OperationView, PARTS } from "./schema.ts";
import { NAMES, type OperationsRun, rowsOf } from "./views.ts";

export interface OperationChange {
  name: string;
  phase: OperationPhase;
  /** For one token; 0 on a side that does not have it. */
  baseSeconds: number;
  otherSeconds: number;
  /** Above 1 is faster. `null` unless both sides have it. */
  ratio: number | null;
  /** Its type or its device, where that changed, as in `q8_0 to q4_K`. */
  became: string | null;
}

export interface OperationsComparison {
  format: typeof FORMAT;
  kind: "compare";
  of: "operations";
  base: Side & { subject: string };
  other: Side & { subject: string };
  /** The view of the new profile. */
  by: OperationView;
  /** One for each phase. The other two lists have the largest change of each phase first. */
  whole: OperationChange[];
  parts: OperationChange[];
  rows: OperationChange[];
  warnings: Warning[];
}

type Runs = readonly [base: OperationsRun, other: OperationsRun];

const ROWS = { screen: { parts: 2, rows: 4 }, page: 20 } as const;
const NOISE =
  "Each side is one run, and a whole run can be several percent off. This finds a change, and `llamatach bench` proves it.";

/** Rows are matched by name, so two types of one tensor are compared. */
export function compareOperations(
  runs: Runs,
  names: readonly [base: string, other: string],
): OperationsComparison {
  const [base, other] = runs;
  const phases = base.graphs.phases
    .map(({ phase }) => phase)
    .filter((phase) => runs.every((run) => run.phases?.includes(phase)));
  if (phases.length === 0)
    throw new InputError(
      "nothing-to-compare",
      "The profiles share no phase.",
      "Name one with --phase.",
    );
  const changes = (nameOf: (node: OperationNode) => string): OperationChange[] =>
    phases.flatMap((phase) => changesIn(runs, phase, nameOf));
  const side = (
    { id, createdAt, subject }: OperationsRun,
    name: string,
  ): OperationsComparison["base"] => {
    return { name, id, createdAt, subject };
  };
  const disturbed = runs.some(({ graphs }) => (graphs.overhead?.low ?? 0) > 0.05);
  const message = "Timing the operations slowed a run by over 5%, and that cost is in its rows.";
  return {
    format: FORMAT,
    kind: "compare",
    of: "operations",
    base: side(base, names[0]),
    other: side(other, names[1]),
    by: other.by,
    whole: changes(() => "All"),
    parts: changes(({ part }) => PARTS[part]),
    rows: changes(NAMES[other.by]),
    warnings: [
      ...mismatches(base, other),
      ...carried(base, "Base"),
      ...carried(other, "New"),
      ...(disturbed ? [{ id: "overhead", message }] : []),
    ],
  };
}

function inPhase(
  { graphs }: OperationsRun,
  phase: OperationPhase,
): [nodes: OperationNode[], tokens: number] {
  const tokens = graphs.phases.find((one) => one.phase === phase)?.tokens ?? 1;
  return [graphs.nodes.filter((node) => node.phase === phase), tokens];
}

function changesIn(
  runs: Runs,
  phase: OperationPhase,
  nameOf: (node: OperationNode) => string,
): OperationChange[] {
  const sides = runs.map((run) => {
    const [nodes, tokens] = inPhase(run, phase);
    const rows = rowsOf(nodes, [], nameOf);
    return new Map(rows.map((row) => [row.name, { ...row, seconds: row.seconds / tokens }]));
  });
  const changes = [...new Set(sides.flatMap((side) => [...side.keys()]))].map((name) => {
    const [was, is] = sides.map((side) => side.get(name));
    const [baseSeconds, otherSeconds] = [was?.seconds ?? 0, is?.seconds ?? 0];
    const became = (["type", "device"] as const)
      .filter((key) => was?.[key] && is?.[key] && was[key] !== is[key])
      .map((key) => `${was?.[key]} to ${is?.[key]}`);
    const ratio = baseSeconds && otherSeconds ? baseSeconds / otherSeconds : null;
    return { name, phase, baseSeconds, otherSeconds, ratio, became: became.join(", ") || null };
  });
  return changes.sort((a, b) => Math.abs(changeOf(b)) - Math.abs(changeOf(a)));
}

function changeOf({ baseSeconds, otherSeconds }: OperationChange): number {
  return otherSeconds - baseSeconds;
}

function signed(seconds: number): string {
  return (seconds > 0 ? "+" : "") + formatTime(seconds);
}

export function operationsComparisonAnswer(
  comparison: OperationsComparison,
  written: string | null,
): Section[] {
  const { parts, rows } = ROWS.screen;
  const tables = comparison.whole.map((whole) =>
    changeTable(whole.phase, [
      whole,
      ...within(comparison.parts, whole.phase, parts),
      ...within(comparison.rows, whole.phase, rows),
    ]),
  );
  const fields = fieldList([...sideFields(comparison), ["Wrote", written]]);
  const ending = [note(NOISE), warningList(comparison.warnings), fields];
  return [section(null, [headline(comparison), ...tables, ...ending])];
}

export function operationsComparisonDocument(
  comparison: OperationsComparison,
  [base, other]: Runs,
): Document {
  const { whole, parts, rows, warnings, by } = comparison;
  const phaseSection = (all: OperationChange): Section => {
    const { phase } = all;
    const [nodes, tokens] = inPhase(base, phase);
    const cells: Cell[] = [...cellsOf(...inPhase(other, phase)), ...cellsOf(nodes, -tokens)];
    const caption = "The change in the time for one token. Red is slower, and blue faster.";
    return section(PHASE_LABELS[phase], [
      changeTable(phase, [all, ...within(parts, phase, Infinity)], "Part"),
      layerMap("Layers by operations", caption, cells, signed),
      changeTable(phase, within(rows, phase, ROWS.page), `By ${VIEW_LABELS[by]}`),
    ]);
  };
  const same = base.subject === other.subject;
  return {
    title: same ? `${other.subject}, before and after` : `${other.subject} against ${base.subject}`,
    subtitle: `Changes in the time of operations, from ${comparison.base.name} to ${comparison.other.name}`,
    sections: [
      section(null, [
        headline(comparison),
        fieldList(sideFields(comparison)),
        note(NOISE),
        warningList(warnings),
      ]),
      ...whole.map(phaseSection),
    ],
  };
}

function within(
  changes: OperationChange[],
  phase: OperationPhase,
  most: number,
): OperationChange[] {
  return changes.filter((one) => one.phase === phase).slice(0, most);
}

function sideFields({ base, other }: OperationsComparison): [string, string][] {
  return [
    ["Base", `${base.name}: ${base.subject}`],
    ["New", `${other.name}: ${other.subject}`],
  ];
}

function headline({ whole, rows }: OperationsComparison): Block | null {
  const all = whole.at(-1);
  const first = rows.find(({ phase }) => phase === all?.phase);
  if (!all || !first) return null;
  const total = `${PHASE_LABELS[all.phase]}: ${signed(changeOf(all))} a token, ${times(all.ratio ?? 1)} the speed.`;
  return lead(`${total} The largest change is ${signed(changeOf(first))}, in ${first.name}.`);
}

function changeTable(
  phase: OperationPhase,
  changes: readonly OperationChange[],
  title: string = PHASE_LABELS[phase],
): Table {
  const time = (seconds: number): string => (seconds > 0 ? formatTime(seconds) : "-");
  const rows = changes.map((one) => ({
    cells: [
      one.became ? `${one.name} (${one.became})` : one.name,
      time(one.baseSeconds),
      time(one.otherSeconds),
      signed(changeOf(one)),
      one.ratio === null ? "-" : times(one.ratio),
    ],
  }));
  return {
    type: "table",
    heading: [title, "Base", "New", "Change", "Speed"],
    align: "wrrrr",
    rows,
  };
}
