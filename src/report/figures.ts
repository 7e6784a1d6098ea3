/** Figures of any unit, and their comparisons, in words. */
import { formatBytes, formatTime } from "../system/units.ts";
import type { Figure } from "../measure/stats/figure.ts";
import type { Row } from "../measure/stats/row.ts";
import { speed } from "./wording.ts";

const FIGURES = 4;

export function figureValue(value: number, unit: Figure["unit"]): string {
  if (unit === "bytes") return formatBytes(value);
  if (unit === "tokens/s") return speed(value);
  if (unit === "nanoseconds") return formatTime(value / 1e9, FIGURES);
  if (unit === "seconds") return formatTime(value, FIGURES);
  return value >= 1000 && value < 1e12 ? value.toFixed(0) : value.toPrecision(FIGURES);
}

export function figureInterval({ low, high, unit }: Figure): string {
  if (low === null || high === null) return "-";
  return `${figureValue(low, unit)} to ${figureValue(high, unit)}`;
}

/** Memory is not faster, and a user's metric may be anything. */
export function verdictWord({ verdict, unit }: Row): string {
  if (verdict === "no-change") return "no change";
  if (verdict === "inconclusive" || (unit !== null && unit !== "bytes")) return verdict;
  return verdict === "faster" ? "better" : "worse";
}
