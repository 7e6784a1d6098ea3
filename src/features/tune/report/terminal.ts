import { formatDuration } from "../../../system/units.ts";
import { SETTING_NAMES } from "../../../engines/settings.ts";
import type { TuneRun } from "../record.ts";
import { alternativeSentences, difference, optionLines } from "./findings.ts";
import { fields, page, type Style, wrap } from "../../../report/layout.ts";
import { rooflineText } from "../../../report/roofline.ts";
import { commandLines, shellWords } from "../../../report/shell.ts";
import { type Shell, shellOf } from "../../../report/shell-names.ts";
import { speedLines } from "./speeds.ts";
import { baselineWon, bestSoFar, headline, trialCount, verification } from "./verdict.ts";
import {
  engineLabel,
  modelLabel,
  times,
  warningLines,
  workloadLabel,
} from "../../../report/wording.ts";
import { settingsLabel } from "../../../report/settings.ts";

export function renderTune(
  run: TuneRun,
  style: Style,
  shell: Shell = shellOf(run.hardware.system.platform),
): string {
  // No flag makes up for a slow build, so that comes before the flags.
  const leading = run.warnings.filter(({ id }) => id === "slow-build");
  const unconfirmed = bestSoFar(run);
  return page([
    warningLines(leading, style),
    unconfirmed
      ? wrap(
          `Best so far, unconfirmed: short probes put it at ${times(unconfirmed.ratio)} the speed.`,
        ).map(style.bold)
      : [],
    unconfirmed ? commandLines(unconfirmed.serverCommand, shell) : [],
    wrap(headline(run)).map(style.bold),
    run.embeddedOptions ? optionLines(run.embeddedOptions, "  ") : [],
    run.embeddedOptions ? ["The nearest llama-server command:"] : [],
    commandLines(run.serverCommand, shell),
    run.changes.flatMap(({ from, to }) => [
      ...(from.length > 0 ? [style.bad(`  - ${shellWords(from, shell).join(" ")}`)] : []),
      ...(to.length > 0 ? [style.good(`  + ${shellWords(to, shell).join(" ")}`)] : []),
    ]),
    wrap(verification(run)),
    speedLines(run, style),
    factLines(run),
    alternativeSentences(run).flatMap((text) => wrap(text, "Also: ", "  ")),
    warningLines(
      run.warnings.filter((warning) => !leading.includes(warning)),
      style,
    ),
  ]);
}

function factLines(run: TuneRun): string[] {
  const { winner, baseline, workload, seconds } = run;
  const { pins, weights } = run.goal;
  const took = formatDuration(seconds.search + seconds.confirm);
  const request = `${workloadLabel(workload)}${run.ownPrompt ? ", of your own text" : ""}, in a context of ${workload.ctx}`;
  return fields([
    ["Changed", baseline && !baselineWon(run) && !run.command && difference(run, baseline, winner)],
    [
      "Fixed",
      settingsLabel(
        { ...winner.settings, ...pins },
        SETTING_NAMES.filter((name) => name in pins),
      ),
    ],
    [
      "Needs",
      Object.entries(run.environment)
        .map((pair) => pair.join("="))
        .join(" "),
    ],
    ["Target", run.hardware.system.target ?? null],
    ["Limit", run.roofline ? rooflineText(run.roofline) : null],
    ["Model", modelLabel(run.model)],
    ["Engine", engineLabel(winner.engine, run.engines)],
    ["Request", request],
    [
      "Weights",
      weights &&
        `${weights.pp.toFixed(2)} for prompt and ${weights.tg.toFixed(2)} for generation speed, in every ratio`,
    ],
    ["Run", `${run.id}, ${trialCount(run.trials)} in ${took}`],
  ]);
}
