import { inspect } from "node:util";
import { formatDuration } from "../core/units.ts";
import type { EmbeddedOptions } from "../engines/embedded/options.ts";
import { requestSeconds, type Workload } from "../engines/engine.ts";
import { changedSettings, type Settings } from "../engines/settings.ts";
import type { Result, TuneAlternative, TuneRun } from "../runs/run.ts";
import { fields, page, type Style, table, withHeading, wrap } from "./layout.ts";
import { commandLines, shellOf } from "./shell.ts";
import {
  counted,
  engineLabel,
  modelLabel,
  ratioInterval,
  settingsLabel,
  speed,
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

export function renderTune(run: TuneRun, style: Style): string {
  const { winner, baseline, workload, seconds } = run;
  // No flag makes up for a slow build, so that comes before the flags.
  const leading = run.warnings.filter(({ id }) => id === "slow-build");
  const took = formatDuration(seconds.search + seconds.confirm);
  return page([
    warningLines(leading, style),
    wrap(headline(run)).map(style.bold),
    commandLines(run.serverCommand, shellOf(run.hardware.system.platform)),
    wrap(verification(run)),
    run.embeddedOptions ? optionLines(run.embeddedOptions) : [],
    [...withHeading(speedTable(run), style), ...shortcuts(run).map(style.dim)],
    fields([
      ["Changed", baseline && !defaultsWon(run) && difference(run, baseline, winner)],
      ["Model", modelLabel(run.model)],
      ["Engine", engineLabel(winner.engine, run.engines)],
      ["Request", `${workloadLabel(workload)}, in a context of ${workload.ctx}`],
      ["Run", `${run.id}, ${counted(run.trials.length, "trial")} in ${took}`],
    ]),
    run.alternatives.flatMap((other) =>
      wrap(
        `${difference(run, winner, other)} looked ${times(other.ratio)} as fast, ${REASONS[other.reason]}.`,
        "Also: ",
        "  ",
      ),
    ),
    warningLines(
      run.warnings.filter((warning) => !leading.includes(warning)),
      style,
    ),
    [style.dim(`Measure it again: llamatach bench --from ${run.id}`)],
  ]);
}

function defaultsWon({ winner, baseline }: TuneRun): boolean {
  return winner.automatic && winner.engine === baseline?.engine;
}

function headline(run: TuneRun): string {
  const { gain, winner, runnersUp } = run;
  if (!run.baseline)
    return `The defaults do not load at a context of ${run.workload.ctx}. This does:`;
  const pairs = counted(winner.pp.samples.length, "pair");
  if (gain && !defaultsWon(run)) {
    return `${times(gain.ratio)} as fast as the defaults (${ratioInterval(gain)}, ${pairs}):`;
  }
  if (gain?.low === null && runnersUp.length === 0) {
    return "The budget ended before any setting was proven faster. Keep the defaults:";
  }
  if (!gain || (gain.low === gain.high && gain.ratio === 1)) {
    return "The defaults are as fast as anything tried. Keep them:";
  }
  const challenger = `The best other setting was ${times(gain.ratio)} as fast (${ratioInterval(gain)}, ${pairs}).`;
  if (gain.verdict === "inconclusive")
    return `No setting is proven faster than the defaults. ${challenger} Keep the defaults:`;
  return `The defaults are as fast as anything tried. ${challenger} Keep them:`;
}

function verification({ verified, winner, workload }: TuneRun): string {
  if (verified !== "no") {
    const filled = verified === "full" ? ", and filled it" : "";
    return `Verified: llama-server ran this command at a context of ${workload.ctx}${filled}.`;
  }
  return winner.measuredBy === "embedded"
    ? "Unverified in llama-server: the embedded engine did the measuring. With llama.cpp on PATH or in --engine, tune proves the command itself."
    : "Unverified: llama-bench did the measuring, since a build has no llama-server beside it.";
}

function optionLines({ getLlama, loadModel, createContext }: EmbeddedOptions): string[] {
  const literal = (options: object): string =>
    inspect(options, { depth: 3, breakLength: Infinity, compact: true });
  const calls = [
    `const llama = await getLlama(${literal(getLlama)});`,
    `const model = await llama.loadModel(${literal(loadModel).replace("{", "{ modelPath,")});`,
    `const context = await model.createContext(${literal(createContext)});`,
  ];
  return [
    "In node-llama-cpp:",
    ...calls.flatMap((call) => wrap(call.replaceAll("'", '"'), "  ", "    ")),
  ];
}

function speedTable(run: TuneRun): string[] {
  const row = (label: string, { pp, tg }: Result, workload: Workload = run.workload): string[] => [
    label,
    speed(pp.median),
    speed(tg.median),
    formatDuration(requestSeconds({ pp: pp.median, tg: tg.median }, workload)),
  ];
  const { baseline, winner, standard } = run;
  const kept = defaultsWon(run);
  const tool = standard?.measuredBy === "llama-bench" ? "llama-bench " : "";
  const rows = [
    [`Medians, by ${winner.measuredBy}`, "Prompt t/s", "Generation t/s", "Request"],
    ...(baseline && !kept ? [row("Defaults", baseline)] : []),
    row(kept ? "Defaults" : "Winner", winner),
    ...run.runnersUp.map((other) => row("Runner-up", other)),
    ...(standard
      ? [row(`${kept ? "Defaults" : "Winner"}, ${tool}pp512 tg128`, standard, standard.workload)]
      : []),
  ];
  return table(rows, "lrrr");
}

/** Says so wherever a request's time was worked out from a shorter run. */
function shortcuts({ winner, baseline, workload }: TuneRun): string[] {
  const lengths = ({ promptTokens, genTokens }: Workload): string =>
    `pp${promptTokens} and tg${genTokens}`;
  const [asked, own, base] = [workload, winner.timed, (baseline ?? winner).timed].map(lengths);
  if (own === asked && base === asked) return [];
  const timed =
    own === base
      ? `Timed on ${own}`
      : `The winner was timed on ${own}, and the slower baseline on ${base}`;
  return wrap(`${timed}. A request's time is worked out from those speeds.`);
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
