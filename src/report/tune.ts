import { inspect } from "node:util";
import { formatDuration } from "../core/units.ts";
import type { EmbeddedOptions } from "../engines/embedded/options.ts";
import { changedSettings, type SettingName, type Settings } from "../engines/settings.ts";
import type { TuneAlternative, TuneRun } from "../runs/run.ts";
import { fields, page, type Style, wrap } from "./layout.ts";
import { commandLines, shellOf, shellWords } from "./shell.ts";
import { speedLines } from "./speeds.ts";
import { baselineWon, bestSoFar, headline, verification } from "./verdict.ts";
import {
  counted,
  engineLabel,
  modelLabel,
  settingsLabel,
  times,
  warningLines,
  workloadLabel,
} from "./wording.ts";

const REASONS: Readonly<Record<TuneAlternative["reason"], string>> = {
  unproven: "but that is not proven",
  "smaller-cache": "but it changes the output, and a gain of 5% is not proven",
  "below-min-kv": "but its cache is smaller than --min-kv allows",
  "tighter-margin": "but it leaves less memory free; try a lower --margin",
};
/** A lead smaller than this is not worth a line. */
const LEAST_NOTABLE_RATIO = 1.02;

export function renderTune(run: TuneRun, style: Style): string {
  const shell = shellOf(run.hardware.system.platform);
  // No flag makes up for a slow build, so that comes before the flags.
  const leading = run.warnings.filter(({ id }) => id === "slow-build");
  const unconfirmed = bestSoFar(run);
  const notable = run.alternatives.filter(
    (other) => other !== unconfirmed && other.ratio >= LEAST_NOTABLE_RATIO,
  );
  const next = run.command
    ? `Keep it as a script: llamatach report ${run.id} --emit script`
    : `Measure it again: llamatach bench --from ${run.id}`;
  return page([
    warningLines(leading, style),
    unconfirmed
      ? wrap(
          `Best so far, unconfirmed: short probes put it at ${times(unconfirmed.ratio)} the speed.`,
        ).map(style.bold)
      : [],
    unconfirmed ? commandLines(unconfirmed.serverCommand, shell) : [],
    wrap(headline(run)).map(style.bold),
    run.embeddedOptions ? optionLines(run.embeddedOptions) : [],
    run.embeddedOptions ? ["The nearest llama-server command:"] : [],
    commandLines(run.serverCommand, shell),
    run.changes.flatMap(({ from, to }) => [
      ...(from.length > 0 ? [style.bad(`  - ${shellWords(from, shell).join(" ")}`)] : []),
      ...(to.length > 0 ? [style.good(`  + ${shellWords(to, shell).join(" ")}`)] : []),
    ]),
    wrap(verification(run)),
    speedLines(run, style),
    factLines(run),
    notable.flatMap((other) =>
      wrap(
        `${difference(run, run.winner, other)} may be ${times(other.ratio)} as fast, ${REASONS[other.reason]}.`,
        "Also: ",
        "  ",
      ),
    ),
    warningLines(
      run.warnings.filter((warning) => !leading.includes(warning)),
      style,
    ),
    [style.dim(next)],
  ]);
}

function factLines(run: TuneRun): string[] {
  const { winner, baseline, workload, seconds } = run;
  const { pins, weights } = run.goal;
  const took = formatDuration(seconds.search + seconds.confirm);
  const request = `${workloadLabel(workload)}${run.ownPrompt ? ", of your own text" : ""}, in a context of ${workload.ctx}`;
  return fields([
    ["Changed", baseline && !baselineWon(run) && !run.command && difference(run, baseline, winner)],
    ["Fixed", settingsLabel({ ...winner.settings, ...pins }, Object.keys(pins) as SettingName[])],
    [
      "Needs",
      Object.entries(run.environment)
        .map((pair) => pair.join("="))
        .join(" "),
    ],
    ["Model", modelLabel(run.model)],
    ["Engine", engineLabel(winner.engine, run.engines)],
    ["Request", request],
    [
      "Weights",
      weights &&
        `${weights.pp.toFixed(2)} for prompt and ${weights.tg.toFixed(2)} for generation speed, in every ratio`,
    ],
    ["Run", `${run.id}, ${counted(run.trials.length, "trial")} in ${took}`],
  ]);
}

function optionLines({ getLlama, loadModel, createContext }: EmbeddedOptions): string[] {
  const literal = (options: object): string =>
    inspect(options, { depth: 3, breakLength: Infinity, compact: true });
  const calls = [
    `const llama = await getLlama(${literal(getLlama)});`,
    `const model = await llama.loadModel(${literal(loadModel).replace("{", "{ modelPath,")});`,
    `const context = await model.createContext(${literal(createContext)});`,
  ];
  return calls.flatMap((call) => wrap(call.replaceAll("'", '"'), "  ", "    "));
}

function difference(
  { engines }: TuneRun,
  from: { engine: string; settings: Settings },
  to: { engine: string; settings: Settings },
): string {
  const parts = [
    from.engine !== to.engine && engineLabel(to.engine, engines),
    settingsLabel(to.settings, changedSettings(from.settings, to.settings)),
  ];
  return parts.filter(Boolean).join(", ") || "the same settings, spelled out";
}
