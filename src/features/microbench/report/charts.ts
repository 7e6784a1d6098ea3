/** A page's section for each benchmark: its distribution, its change and its history. */
import { median } from "simple-statistics";
import { figureName, isRowOf, sizeLabel } from "../benchmarks/names.ts";
import type { MicrobenchRun, StoredBenchmark } from "../record.ts";
import { geometricInterval } from "../../../measure/stats/estimate.ts";
import { classifyOutliers } from "../../../measure/stats/outliers.ts";
import {
  type Chart,
  type ChartRow,
  chartList,
  listed,
  type Section,
  section,
  type Tone,
} from "../../../report/document/document.ts";
import { verdictWord } from "../../../report/figures.ts";
import { dateLabel } from "../../../report/sections/identity.ts";
import { times } from "../../../report/wording.ts";
import { anchorOf } from "./tables.ts";
import { libraryLabel, outlierLabel, time } from "./wording.ts";
import { groupBy } from "../../../system/group-by.ts";

interface Unit {
  nanoseconds: number;
  axisLabel: string;
}

export function benchmarkSections(run: MicrobenchRun): Section[] {
  return [...groupBy(run.benchmarks, figureName).values()].map((benchmarks) => {
    const first = benchmarks[0] as StoredBenchmark;
    const unit =
      first.median < 1e6
        ? { nanoseconds: 1e3, axisLabel: "Microseconds for one call" }
        : { nanoseconds: 1e6, axisLabel: "Milliseconds for one call" };
    const charts = [
      distribution(run, benchmarks, unit),
      change(run, first),
      ...benchmarks.map((one) => history(run, one, unit)),
    ];
    const title = `${first.name} ${sizeLabel(first.shape)}, ${first.place === "cache" ? "in the cache" : "from memory"}`;
    return { ...section(title, [chartList(charts)]), id: anchorOf(first) };
  });
}

function distribution(run: MicrobenchRun, benchmarks: StoredBenchmark[], unit: Unit): Chart {
  const row = (label: string, samples: number[], tone: Tone): ChartRow => {
    const dots = samples.map((sample) => sample / unit.nanoseconds);
    const interval = geometricInterval(dots);
    return {
      label: listed([label, outlierLabel([classifyOutliers(samples)])]),
      text: time(median(samples)),
      tone,
      dots,
      tick: median(dots),
      interval: interval && [interval.low, interval.high],
    };
  };
  const overhead = Math.max(...benchmarks.map((one) => one.overhead));
  return {
    title: "Distribution",
    caption: `Outliers are named. The call itself takes ${(100 * overhead).toFixed(2)}% of the time.`,
    rowsLabel: "Library",
    axisLabel: unit.axisLabel,
    scale: "range",
    rows: benchmarks.flatMap((one) => [
      ...(one.baseSamples?.length
        ? [row(`baseline ${run.against?.name}`, one.baseSamples, "plain")]
        : []),
      row(libraryLabel(one, run), one.samples, "accent"),
    ]),
    legend: [
      { mark: "dot", tone: "accent", label: "a process" },
      { mark: "tick", tone: "plain", label: "median" },
      { mark: "interval", tone: "accent", label: "95% interval" },
    ],
  };
}

function change(run: MicrobenchRun, benchmark: StoredBenchmark): Chart {
  const rows = [...(run.rows ?? []), ...run.race].filter(({ name }) => isRowOf(name, benchmark));
  const tones: Partial<Record<string, Tone>> = { faster: "good", slower: "bad" };
  return {
    title: "Change",
    caption: "Above 1x is faster.",
    rowsLabel: "Comparison",
    axisLabel: "Ratio of the speeds",
    scale: "ratio",
    rows: rows.map((row) => ({
      label:
        `${row.name.slice(figureName(benchmark).length)} against ${row.paired ? "the first" : run.against?.name}`.trim(),
      text: `${times(row.ratio)}, ${verdictWord(row)}`,
      tone: tones[row.verdict] ?? "plain",
      dots: [row.ratio],
      tick: 1,
      interval: row.low === null || row.high === null ? null : [row.low, row.high],
    })),
    legend: [
      { mark: "dot", tone: "plain", label: "ratio" },
      { mark: "interval", tone: "plain", label: "95% interval" },
      { mark: "tick", tone: "plain", label: "no change" },
    ],
  };
}

function history(run: MicrobenchRun, benchmark: StoredBenchmark, unit: Unit): Chart {
  const row = (label: string, value: number, tone: Tone): ChartRow => {
    return { label, text: time(value), tone, bars: [{ value: value / unit.nanoseconds, tone }] };
  };
  const earlier = run.earlier.flatMap(({ id, createdAt }, at) => {
    const value = benchmark.history[at];
    return value ? row(`${dateLabel(createdAt)}, ${id.slice(-4)}`, value, "plain") : [];
  });
  const several = run.libraries.length > 1;
  return {
    title: several ? `History of ${libraryLabel(benchmark, run)}` : "History",
    caption:
      earlier.length > 0
        ? "The medians of this build's last runs on this CPU."
        : "No earlier run has it.",
    rowsLabel: "Run",
    axisLabel: unit.axisLabel,
    scale: "linear",
    rows:
      several && earlier.length === 0
        ? []
        : [...earlier, row("this run", benchmark.median, "accent")],
    legend: [],
  };
}
