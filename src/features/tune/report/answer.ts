import { formatDuration } from "../../../system/units.ts";
import type { TuneRun } from "../record.ts";
import {
  type Block,
  type Figure,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { alternativeSentences, optionLines } from "./findings.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import { shellWords } from "../../../report/shell.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { baselineWon, bestSoFar, headline, verification } from "./verdict.ts";
import { ratioInterval, times } from "../../../report/wording.ts";

export function tuneAnswer(run: TuneRun, speeds: readonly Figure[], shell: Shell): Section {
  const { embeddedOptions, environment, winner, workload } = run;
  // No flag makes up for a slow build, so that comes before the flags.
  const leading = run.warnings.filter(({ id }) => id === "slow-build");
  const unconfirmed = bestSoFar(run);
  const firstToken: Figure = {
    label: "First token",
    value: winner.firstTokenSeconds === null ? "Unknown" : formatDuration(winner.firstTokenSeconds),
    detail: `after ${workload.promptTokens} prompt tokens`,
  };
  const changed = (sign: string, words: readonly string[]): string[] =>
    words.length > 0 ? [`${sign} ${shellWords(words, shell).join(" ")}`] : [];
  return section(null, [
    { type: "figures", figures: [gainFigure(run), ...speeds, firstToken] },
    { type: "warnings", warnings: leading },
    unconfirmed && {
      type: "lead",
      text: `Best so far, unconfirmed: short probes put it at ${times(unconfirmed.ratio)} the speed.`,
    },
    unconfirmed && commandBlock(unconfirmed.serverCommand, shell, environment),
    { type: "lead", text: headline(run) },
    embeddedOptions && {
      type: "code",
      language: "js",
      lines: optionLines(embeddedOptions, "  ").map((line) => line.slice("  ".length)),
    },
    embeddedOptions && { type: "text", text: "The nearest llama-server command:" },
    commandBlock(run.serverCommand, shell, environment),
    {
      type: "code",
      language: "diff",
      lines: run.changes.flatMap(({ from, to }) => [...changed("-", from), ...changed("+", to)]),
    },
    { type: "text", text: verification(run) },
    ...alternativeSentences(run).map((text): Block => ({ type: "text", text: `Also: ${text}` })),
    { type: "warnings", warnings: run.warnings.filter((one) => !leading.includes(one)) },
  ]);
}

/** A ratio is shown here only when it is the winner's, and proven. */
function gainFigure(run: TuneRun): Figure {
  const { gain } = run;
  if (!gain) return { label: "Gain", value: "Unknown", detail: "the baseline does not load" };
  if (baselineWon(run) || gain.verdict !== "faster") {
    return { label: "Proven gain", value: "None", detail: "no setting is proven faster" };
  }
  return {
    label: "Proven gain",
    value: times(gain.ratio),
    detail: ratioInterval(gain),
    tone: "good",
  };
}
