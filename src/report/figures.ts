/** Figures of any unit, and their comparisons, in words. */
import { formatBytes } from "../system/units.ts";
import type { Figure } from "../measure/stats/figure.ts";
import type { Row } from "../measure/stats/row.ts";
import { speed } from "./wording.ts";

export function figureValue(value: number, unit: Figure["unit"]): string {
  if (unit === "bytes") return formatBytes(value);
  if (unit === "tokens/s") return speed(value);
  if (unit === "nanoseconds") {
    if (value >= 1e6) return figureValue(value / 1e9, "seconds");
    return value < 1e3 ? `${significant(value)} ns` : `${significant(value / 1e3)} µs`;
  }
  if (unit !== "seconds") return significant(value);
  return value < 1 ? `${significant(value * 1000)} ms` : `${significant(value)} s`;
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

function significant(value: number): string {
  return value >= 1000 && value < 1e12 ? value.toFixed(0) : value.toPrecision(4);
}
