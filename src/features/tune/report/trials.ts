/** The table of trials. Its columns have fixed widths, so rows can be printed one by one. */
import type { TuneHeader } from "../record.ts";
import type { Trial } from "../search/problem.ts";
import { clip, type Style, WIDTH } from "../../../report/layout.ts";
import { trialParts } from "./trial-sections.ts";
import { speed, times } from "../../../report/wording.ts";

const SETTING_WIDTH = 36;
const RESULTS: Readonly<Record<Trial["status"], string>> = {
  running: "running",
  ok: "",
  "out-of-memory": "out of memory",
  "cut-off": "cut off",
  failed: "failed",
  skipped: "skipped",
};

export function trialHeading(style: Style): string {
  return style.dim(row("#", "Setting", "Prompt", "Gen t/s", "Against the best yet"));
}

/** The best setting so far, as the probes of these trials timed it. Servers time it slower. */
export function yardstickLine(race: readonly Trial[], style: Style): string[] {
  const [pp, tg] = (["pp", "tg"] as const).map(
    (phase) =>
      race.find((trial) => trial[phase] !== null && trial.against)?.against?.[phase] ?? null,
  );
  if (pp === null && tg === null) return [];
  return [
    style.dim(
      row("", "the best yet, in the same probes", speed(pp ?? null), speed(tg ?? null), ""),
    ),
  ];
}

/** One line, then more for a long setting and for the reason of a failure. */
export function trialLines(
  index: number,
  trial: Trial,
  run: Pick<TuneHeader, "engines" | "command">,
  style: Style,
): string[] {
  const { status, ratio, chosen, failure } = trial;
  const result = [ratio !== null && times(ratio), RESULTS[status], chosen && "kept"];
  const [label = "", ...more] = labelLines(trial, run);
  const line = row(
    String(index + 1),
    label,
    speed(trial.pp),
    speed(trial.tg),
    result.filter(Boolean).join(" "),
  );
  const paint = failure && status !== "cut-off" ? style.bad : chosen ? style.good : String;
  return [
    ...[line, ...more.map((rest) => `    ${rest}`)].map((text) => paint(text)),
    ...(failure ? [style.dim(`    ${clip(failure.message, WIDTH - 4)}`)] : []),
  ];
}

function labelLines(trial: Trial, run: Pick<TuneHeader, "engines" | "command">): string[] {
  const lines: string[] = [];
  for (const part of trialParts(trial, run)) {
    const joined = `${lines.at(-1)}, ${part}`;
    if (lines.length > 0 && joined.length <= SETTING_WIDTH) lines[lines.length - 1] = joined;
    else lines.push(clip(part, SETTING_WIDTH));
  }
  return lines;
}

function row(index: string, setting: string, pp: string, tg: string, result: string): string {
  const cells = [index.padStart(2), setting.padEnd(SETTING_WIDTH), pp.padStart(7), tg.padStart(7)];
  return `${cells.join("  ")}  ${result}`.trimEnd();
}
