/** What `perf stat` counted, with a column for each phase. */

import { grouped } from "../../../system/wording.ts";
import type { Counter } from "../data/counter-report.ts";
import { counterReading } from "../analysis/counter-reading.ts";
import type { PhaseCounters } from "../recorders/recording.ts";
import { type Block, note, paragraph, plainTable } from "../../../report/document/document.ts";
import { PHASE_LABELS } from "./wording.ts";
import { groupBy } from "../../../system/group-by.ts";

type Cell = { value: string | null; reason: string | null };

export function counterBlocks(all: readonly PhaseCounters[]): (Block | null)[] {
  const columns = all.map(({ phase, report }) => {
    const { rates, suggestion } = counterReading(report);
    const cells = new Map<string, Cell>([
      ...rates.map((rate) => [rate.label, rate] as const),
      ...report.counters.map(
        (one) => [one.name, { value: valueOf(one), reason: one.reason }] as const,
      ),
    ]);
    if (report.elapsedSeconds !== null) {
      cells.set("Elapsed", { value: `${report.elapsedSeconds.toFixed(3)} s`, reason: null });
    }
    return { heading: phase ? PHASE_LABELS[phase] : "Value", cells, suggestion };
  });
  const names = [...new Set(columns.flatMap(({ cells }) => [...cells.keys()]))];
  const cellsOf = (name: string): (Cell | undefined)[] =>
    columns.map(({ cells }) => cells.get(name));
  const known = names.filter((name) => cellsOf(name).some((cell) => cell?.value));
  const missing = names.filter((name) => !known.includes(name));
  const reasonOf = (name: string): string =>
    cellsOf(name).find(Boolean)?.reason ?? "no reason was given";
  const counters = new Set(all.flatMap(({ report }) => report.counters.map(({ name }) => name)));
  // A rate goes unmentioned if the counter that it lacks is named, or was never asked for.
  const unavailable = missing.filter((name) => counters.has(name));
  const suggestions = new Set(columns.map(({ suggestion }) => suggestion));
  const estimated = all.some(({ report }) => report.counters.some(isEstimate));
  const reasons = [...groupBy(unavailable, reasonOf)].map(
    ([reason, names]) => `Unavailable (${reason.replace(/\.$/, "")}): ${names.join(", ")}.`,
  );
  const readings =
    suggestions.size > 1
      ? columns.map(({ heading, suggestion }) => `${heading}: ${suggestion}`)
      : [...suggestions];
  return [
    plainTable(
      ["Counter", ...columns.map(({ heading }) => heading)],
      `l${"r".repeat(columns.length)}`,
      known.map((name) => [name, ...cellsOf(name).map((cell) => cell?.value ?? "unavailable")]),
    ),
    ...reasons.map(note),
    note(estimated && "~ marks perf's estimate, from a counter that ran for part of the time."),
    ...readings.map((text) => paragraph(text)),
  ];
}

function valueOf(counter: Counter): string | null {
  const { value, unit } = counter;
  if (value === null) return null;
  const figure = Number.isInteger(value) || value >= 1000 ? grouped(value) : value.toFixed(2);
  return `${isEstimate(counter) ? "~" : ""}${figure}${unit ? ` ${unit}` : ""}`;
}

function isEstimate({ value, runningShare }: Counter): boolean {
  return value !== null && (runningShare ?? 1) < 0.99;
}
