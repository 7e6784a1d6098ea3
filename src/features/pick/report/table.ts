/** The one table and the one chart, and the figures behind them. */
import { draftingLabel } from "../../../engines/drafting-text.ts";
import { kldText } from "../../../measure/quality/divergence.ts";
import { totalBytes } from "../../../model/model.ts";
import {
  type Block,
  type Chart,
  type ChartRow,
  chartList,
  listed,
  plainTable,
} from "../../../report/document/document.ts";
import { SPEEDS } from "../../../report/sections/speeds.ts";
import { speed, speedInterval, times } from "../../../report/wording.ts";
import { formatBytes } from "../../../system/units.ts";
import { grouped, percent } from "../../../system/wording.ts";
import type { PickCandidate, PickRun } from "../kind.ts";
import { isReference, lossText, placementText, shortNames, verdictOf } from "./wording.ts";

/** A phone shows only the first few columns, so a page has loss and speed first. */
const COLUMNS = { terminal: [0, 1, 2, 3, 4, 5, 6], page: [0, 5, 4, 3, 1, 2, 6] } as const;

export function filesTable(run: PickRun, shown: keyof typeof COLUMNS = "terminal"): Block {
  const ordered = (cells: ArrayLike<string>): string[] =>
    COLUMNS[shown].map((at) => cells[at] ?? "");
  const short = shortNames(run);
  const rows = run.candidates.map((one) => {
    const { text, tone } = verdictOf(one, run);
    const about = one.forecast && one.tg !== null ? "~" : "";
    const cells = [
      short(one.name),
      formatBytes(one.model.sizeBytes),
      placementText(one, run),
      about + speed(one.tg),
      about + ratioText(one, run),
      lossText(one, run),
      text,
    ];
    return { cells: ordered(cells), tone: tone === "good" ? tone : ("plain" as const) };
  });
  const heading = ordered(["File", "Size", "Runs on", "Gen t/s", "Speed", "Loss", ""]);
  return { type: "table", heading, align: ordered("wrlrrrl").join(""), rows };
}

/** With the longer arm of its interval. */
function ratioText({ name, speed: own }: PickCandidate, { base }: PickRun): string {
  if (!own) return "-";
  if (name === base || own.high === null) return times(own.ratio);
  const percent = Math.ceil(100 * (own.high / own.ratio - 1));
  return percent < 100 ? `${times(own.ratio)} ±${percent}%` : "too noisy";
}

export function filesChart(run: PickRun): Block {
  const short = shortNames(run);
  const byLoss = run.candidates.toSorted(
    (a, b) => a.group - b.group || (a.kld?.mean ?? Infinity) - (b.kld?.mean ?? Infinity) || 0,
  );
  const rows = byLoss.map((one): ChartRow => {
    const { tone } = verdictOf(one, run);
    const { ratio, low = null, high = null } = one.speed ?? {};
    const loss = one.kld && !isReference(one, run) && `loss ${lossText(one, run)}`;
    return {
      label: listed([short(one.name), formatBytes(one.model.sizeBytes), placementText(one, run)]),
      text: listed([
        ratio !== undefined && times(ratio),
        loss,
        isReference(one, run) && "reference",
      ]),
      tone,
      ...(ratio !== undefined && { dots: [ratio] }),
      interval: low === null || high === null || one.name === run.base ? null : [low, high],
    };
  });
  const forecast = run.candidates.some((one) => one.forecast);
  const legend: Chart["legend"] = [
    { mark: "dot", tone: "good", label: "The choice" },
    { mark: "dot", tone: "accent", label: forecast ? "Forecast" : "Within the limits" },
    { mark: "dot", tone: "plain", label: "Ruled out" },
  ];
  const chart: Chart = {
    title: forecast ? "Forecast speed" : "Speed and loss",
    caption: "The closest to the reference comes first. Further right is faster.",
    rowsLabel: "File",
    axisLabel: `Speed, where ${short(run.base)} is 1`,
    scale: "linear",
    rows: run.base === null ? [] : rows,
    legend: [
      ...legend.filter(({ tone }) => rows.some((row) => row.dots && row.tone === tone)),
      ...(rows.some(({ interval }) => interval)
        ? [{ mark: "interval", tone: "plain", label: "95% interval" } as const]
        : []),
    ],
  };
  return chartList([chart]);
}

export function speedDetails(run: PickRun): Block {
  const short = shortNames(run);
  const rows = run.candidates.flatMap(({ name, timed, ...means }) => {
    if (!timed) return [];
    const figures = SPEEDS.flatMap((phase) => [speed(means[phase]), speedInterval(timed[phase])]);
    return [[short(name), ...figures, String(timed.tg.samples.length)]];
  });
  const heading = ["File", "Prompt t/s", "95% interval", "Gen t/s", "95% interval", "Rounds"];
  return plainTable(heading, "wrrrrr", rows);
}

export function lossDetails(run: PickRun): Block {
  const short = shortNames(run);
  const rows = run.candidates.flatMap((one) => {
    if (!one.divergence) return [];
    const { kld, agreement, percentile99, tokens } = one.divergence;
    const interval = `${kldText(kld.low)} to ${kldText(kld.high)}`;
    return [
      [
        short(one.name),
        lossText(one, run),
        interval,
        kldText(percentile99),
        percent(agreement),
        grouped(tokens),
      ],
    ];
  });
  return plainTable(
    ["File", "Mean KLD", "95% interval", "p99", "Same top token", "Tokens"],
    "wrrrrr",
    rows,
  );
}

export function placementDetails(run: PickRun): Block {
  const short = shortNames(run);
  const rows = run.candidates.flatMap(({ name, model, settings, memory = [] }) => {
    const uses = memory.map((use) => `${use.name} ${formatBytes(totalBytes(use))}`);
    return settings
      ? [[short(name), model.quant, listed(uses) || "-", draftingLabel(settings.drafting)]]
      : [];
  });
  return plainTable(["File", "Quant", "Memory", "Drafting"], "wlll", rows);
}
