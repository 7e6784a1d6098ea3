import type { Chart, ChartRow } from "../document/document.ts";

export interface Axis {
  /** From 0 at the left end to 100 at the right. */
  percent: (value: number) => number;
  /** Where bars start. */
  origin: number;
  ticks: { value: number; label: string }[];
}

/** More than this many steps would crowd a phone. */
const MOST_STEPS = 4;
const RATIO_STEPS: readonly number[] = [1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100, 1000];

export function axisOf({ scale, rows }: Chart): Axis {
  const values = rows.flatMap(valuesOf).filter(Number.isFinite);
  if (scale === "ratio") return ratioAxis(values.filter((value) => value > 0));
  const [least, most] = extent(scale === "linear" ? [0, ...values] : values);
  const step = roundStep((most - least || Math.abs(most) / 10 || 1) / MOST_STEPS);
  const first = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil(most / step) - first);
  return {
    origin: 0,
    percent: (value) => (100 * (value / step - first)) / steps,
    ticks: Array.from({ length: steps + 1 }, (_, index) => {
      const value = (first + index) * step;
      return { value, label: tickLabel(value) };
    }),
  };
}

/** Logarithmic, so that half and twice the speed are bars of one length. */
function ratioAxis(ratios: readonly number[]): Axis {
  const [least, most] = extent([0, ...ratios.map(Math.log)]);
  const fits = (step: number): boolean => (most - least) / Math.log(step) <= MOST_STEPS;
  const step = Math.log(RATIO_STEPS.find(fits) ?? Math.exp((most - least) / MOST_STEPS));
  const first = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil(most / step) - first);
  return {
    origin: 1,
    percent: (ratio) => (100 * (Math.log(ratio) / step - first)) / steps,
    ticks: Array.from({ length: steps + 1 }, (_, index) => {
      const value = Math.exp((first + index) * step);
      return { value, label: `${Number(value.toPrecision(value < 1 ? 2 : 3))}x` };
    }),
  };
}

function valuesOf({ bars = [], dots = [], tick, interval }: ChartRow): number[] {
  const end = bars.length > 0 ? bars.reduce((sum, { value }) => sum + value, 0) : NaN;
  return [end, ...dots, tick ?? NaN, ...(interval ?? [])];
}

function extent(values: readonly number[]): [number, number] {
  const sorted = values.toSorted((a, b) => a - b);
  return [sorted[0] ?? 0, sorted.at(-1) ?? 0];
}

/** The next of 1, 2, 2.5 or 5 times a power of ten. */
function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 2.5, 5].find((factor) => factor * power >= least) ?? 10);
}

function tickLabel(value: number): string {
  return String(Number(value.toPrecision(7)));
}
