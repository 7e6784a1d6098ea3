/** Timed speeds as a table, and their samples as charts. */
import { usersName } from "../../runs/text-name.ts";
import type { Measurement } from "../../runs/measurement.ts";
import { speedNames } from "../../runs/gate/subjects.ts";
import type { Summary } from "../../measure/stats/summary.ts";
import {
  type Block,
  type Chart,
  type ChartRow,
  chartList,
  type Figure,
  listed,
  type Tone,
} from "../document/document.ts";
import { speed, speedInterval } from "../wording.ts";

export interface Timed {
  /** Empty where there is only one. */
  label: string;
  tone: Tone;
  lengths: Measurement["workload"];
  pp: Summary | null;
  tg: Summary | null;
}

const PHASE_NAMES = { pp: "Prompt", tg: "Generation" } as const;
const INPUT_NAMES = { pp: "Input", tg: "Query" } as const;
export const SPEEDS = ["pp", "tg"] as const;

export function phaseName(phase: "pp" | "tg", lengths: Timed["lengths"] | undefined): string {
  return (lengths?.task ? INPUT_NAMES : PHASE_NAMES)[phase];
}

/** A column that the source has no figure for is left out. */
export function speedTable(all: readonly Timed[], centre: string = "Median"): Block {
  const rows = SPEEDS.flatMap((phase) =>
    all.flatMap(({ label, tone, lengths, [phase]: summary }) => {
      if (!summary) return [];
      const { median, variance, samples } = summary;
      const test = listed([testName(phase, lengths), label]);
      const numbers = [speed(median), speedInterval(summary), varianceLabel(variance)];
      return { cells: [test, ...numbers, String(samples.length || "-")], tone };
    }),
  );
  const heading = ["Test", `${centre} t/s`, "95% interval", "Variance", "Samples"];
  const filled = heading.map((_, column) => rows.some(({ cells }) => cells[column] !== "-"));
  const kept = (cells: string[]): string[] => cells.filter((_, column) => filled[column]);
  return {
    type: "table",
    heading: kept(heading),
    align: "l".padEnd(kept(heading).length, "r"),
    rows: rows.map((row) => ({ ...row, cells: kept(row.cells) })),
  };
}

export function speedFigures(timed: Timed, against: Timed | null = null): Figure[] {
  return SPEEDS.flatMap((phase) => {
    const [own, other] = [timed[phase], against?.[phase]];
    if (!own) return [];
    const test = timed.lengths.text
      ? `on ${timed.lengths.text.name}`
      : testName(phase, timed.lengths);
    return {
      label: `${phaseName(phase, timed.lengths)} t/s`,
      value: speed(own.median),
      detail: other ? `${test}; ${against?.label}: ${speed(other.median)}` : test,
    };
  });
}

export function sampleCharts(all: readonly Timed[], rowsLabel: string): Block {
  return chartList(
    SPEEDS.map((phase) => {
      const rows = all.flatMap(({ label, tone, lengths, [phase]: summary }) => {
        const name = listed([label, testName(phase, lengths)]);
        return summary ? sampleRow(name, tone, summary, speed(summary.median)) : [];
      });
      return sampleChart(`${phaseName(phase, all[0]?.lengths)} speed`, rows, {
        rowsLabel,
        axisLabel: "Tokens per second",
        better: "higher",
      });
    }),
  );
}

/** `scale` turns the samples into the axis's unit. */
export function sampleRow(
  label: string,
  tone: Tone,
  { samples, median, low, high }: Summary,
  text: string,
  scale: number = 1,
): ChartRow {
  return {
    label,
    text,
    tone: tone === "plain" ? "accent" : tone,
    dots: samples.map((sample) => sample * scale),
    tick: median * scale,
    interval: low === null || high === null ? null : [low * scale, high * scale],
  };
}

export function sampleChart(
  title: string,
  rows: ChartRow[],
  { better, ...labels }: Pick<Chart, "rowsLabel" | "axisLabel"> & { better: "higher" | "lower" },
): Chart {
  const shown = rows.filter(({ dots }) => dots?.length);
  const legend: Chart["legend"] = [
    { mark: "dot", tone: "plain", label: "Sample" },
    { mark: "tick", tone: "plain", label: "Median" },
    { mark: "interval", tone: "plain", label: "95% interval" },
  ];
  return {
    title,
    caption: `Every sample, on a zoomed axis. ${better === "higher" ? "Higher" : "Lower"} is better.`,
    ...labels,
    scale: "range",
    rows: shown,
    legend: legend.slice(0, rows.some(({ interval }) => interval) ? 3 : 2),
  };
}

function testName(phase: "pp" | "tg", lengths: Timed["lengths"]): string {
  // A report describes its text once. The name with its version is for comparing runs.
  const load = lengths.text?.load;
  if (lengths.text) return listed([phaseName(phase, lengths), load && usersName(load)]);
  return speedNames(lengths)[phase === "pp" ? 0 : 1];
}

function varianceLabel(variance: number | null): string {
  return variance && variance < 0.1 ? String(Number(variance.toPrecision(2))) : speed(variance);
}
