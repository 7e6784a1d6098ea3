/** How each value is put into words, the same in every command. */

import { quote } from "shlex";
import type { Warning } from "../system/events.ts";
import { formatBytes } from "../system/units.ts";
import { wholePercent } from "../system/wording.ts";
import { bundledLibrary } from "../engines/all.ts";
import type { EngineFacts, Workload } from "../engines/engine.ts";
import type { Hardware } from "../hardware/hardware.ts";
import type { ModelSummary } from "../model/model.ts";
import type { Comparison } from "../measure/stats/comparison.ts";
import type { Summary } from "../measure/stats/summary.ts";
import { printable, type Style, wrap } from "./layout.ts";
import { textName } from "../runs/text-name.ts";

export function speed(tokensPerSecond: number | null): string {
  if (tokensPerSecond === null) return "-";
  return tokensPerSecond.toFixed(tokensPerSecond >= 1000 ? 0 : tokensPerSecond >= 10 ? 1 : 2);
}

export function speedInterval({ low, high }: Summary): string {
  return low === null || high === null ? "-" : `${speed(low)} to ${speed(high)}`;
}

export function times(ratio: number): string {
  return `${ratio.toFixed(2)}x`;
}

/** Rounded outward, so that the interval shown holds the real one. */
export function ratioInterval({ low, high }: Comparison): string {
  if (low === null || high === null) return "too few runs for an interval";
  const digits = Math.min(Math.abs(low - 1), Math.abs(high - 1)) < 0.01 ? 3 : 2;
  const bound = (value: number, round: (scaled: number) => number): string =>
    (round(value * 10 ** digits) / 10 ** digits).toFixed(digits);
  return `95% interval ${bound(low, Math.floor)} to ${bound(high, Math.ceil)}`;
}

/** What a suggested command needs, to run on the same machine. */
export function targetFlag({ system: { target } }: Hardware): string {
  return target ? ` --target ${printable(quote(target))}` : "";
}

export function modelLabel({ name, quant, sizeBytes }: ModelSummary): string {
  return `${name}, ${quant}, ${formatBytes(sizeBytes)}`;
}

export function buildLabel({ kind, version, commit }: EngineFacts): string {
  return [kind, version ?? commit].filter(Boolean).join(" ");
}

/** The library that holds an engine with no program of its own. */
export function hostLibrary(facts: EngineFacts | undefined): string | null {
  return facts ? bundledLibrary(facts) : null;
}

/** Numbered where two of a run's engines would read the same. */
export function engineLabel(id: string, engines: readonly EngineFacts[]): string {
  const index = engines.findIndex((facts) => facts.id === id);
  const labels = engines.map(buildLabel);
  const label = labels[index] ?? id;
  return labels.filter((other) => other === label).length > 1 ? `${label} #${index + 1}` : label;
}

export function workloadLabel({ promptTokens, genTokens, depth, text, task }: Workload): string {
  if (task) return `${task} inputs of ${promptTokens} tokens`;
  const at = depth === 0 ? "" : text ? `, plus ${depth} from the cache` : ` at depth ${depth}`;
  const lengths = `${promptTokens} prompt and ${genTokens} generated tokens${at}`;
  if (!text) return lengths;
  // A built-in text's version matters only where two runs are compared.
  const name = textName({ ...text, version: text.version.replace(/^\d{1,4}$/, ""), scale: 1 });
  const shortened = text.scale < 1 ? `, shortened to ${wholePercent(text.scale)}` : "";
  return `${name}${shortened}, averaging ${lengths}`;
}

export function warningLines(warnings: readonly Warning[], style: Style): string[] {
  return warnings.flatMap(({ message }) => {
    const [first = "", ...rest] = wrap(message, "Warning: ", "  ");
    return [first.replace("Warning:", style.warn("Warning:")), ...rest];
  });
}

export function simdList(features: readonly string[] | null): string {
  return features === null ? "unknown" : features.join(" ") || "none";
}
