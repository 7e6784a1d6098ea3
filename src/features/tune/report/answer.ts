/** What `tune` prints, and the parts of it that open the full report. */
import { inspect } from "node:util";
import { formatDuration } from "../../../system/units.ts";
import type { EmbeddedOptions } from "../../../engines/embedded/schema.ts";
import { requestTime } from "../../../measure/objective.ts";
import type { Workload } from "../../../engines/engine.ts";
import type { SettingName, Settings } from "../../../engines/settings.ts";
import type { Result } from "../../../runs/run.ts";
import {
  attached,
  type Block,
  fieldList,
  lead,
  listed,
  note,
  paragraph,
  plainTable,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { wrap } from "../../../report/layout.ts";
import { rooflineText } from "../../../report/roofline.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import type { Timed } from "../../../report/sections/speeds.ts";
import { differingSettings, settingsLabel } from "../../../report/settings.ts";
import { shellWords } from "../../../report/shell.ts";
import { type Shell, shellOf } from "../../../report/shell-names.ts";
import { engineLabel, modelLabel, speed, times, workloadLabel } from "../../../report/wording.ts";
import type { Finalist, TuneHeader, TuneRun } from "../record.ts";
import { baselineWon, bestSoFar, headline, trialCount, verification } from "./verdict.ts";

export type Entry = Finalist & Timed;

/** No flag makes up for a slow build, so this warning comes before the flags. */
const LEADING_WARNING = "slow-build";
/** A lead smaller than this is not worth a line. */
const LEAST_NOTABLE_RATIO = 1.02;
const REASONS: ReadonlyMap<string, string> = new Map([
  ["unproven", "that is not proven"],
  ["smaller-cache", "it changes the output, and a gain of 5% is not proven"],
  ["below-min-kv", "its cache is smaller than --min-kv allows"],
  ["tighter-margin", "it leaves less memory free; try a lower --margin"],
]);

export function tuneAnswer(
  run: TuneRun,
  shell: Shell = shellOf(run.hardware.system.platform),
): Section[] {
  return [
    section(null, [
      ...recommendation(run, shell),
      requestTable(run),
      attached(note(shortenedNote(run))),
      facts(run),
      ...remarks(run),
    ]),
  ];
}

/** The gain, the command to copy, and how far that was tried. */
export function recommendation(run: TuneRun, shell: Shell): (Block | null)[] {
  const { embeddedOptions, environment } = run;
  const unconfirmed = bestSoFar(run);
  const changed = (sign: string, words: readonly string[]): string[] =>
    words.length > 0 ? [`${sign} ${shellWords(words, shell).join(" ")}`] : [];
  const diff = run.changes.flatMap(({ from, to }) => [...changed("-", from), ...changed("+", to)]);
  return [
    warningList(run.warnings.filter(({ id }) => id === LEADING_WARNING)),
    lead(
      unconfirmed &&
        `Best so far, unconfirmed: short probes put it at ${times(unconfirmed.ratio)} the speed.`,
    ),
    unconfirmed ? commandBlock(unconfirmed.serverCommand, shell, environment) : null,
    lead(headline(run)),
    embeddedOptions && optionsBlock(embeddedOptions),
    paragraph(embeddedOptions && "The nearest llama-server command:"),
    commandBlock(run.serverCommand, shell, environment),
    { type: "code", language: "diff", lines: diff },
    paragraph(verification(run)),
  ];
}

/** What else may be faster, and the other warnings. */
export function remarks(run: TuneRun): (Block | null)[] {
  const others = run.alternatives
    .filter((other) => other !== bestSoFar(run) && other.ratio >= LEAST_NOTABLE_RATIO)
    .map((other) => {
      const reason = REASONS.get(other.reason) ?? `it was set aside (${other.reason})`;
      return `Also: ${difference(run, run.winner, other)} may be ${times(other.ratio)} as fast, but ${reason}.`;
    });
  return [
    ...others.map((text, index) => (index > 0 ? attached(paragraph(text)) : paragraph(text))),
    warningList(run.warnings.filter(({ id }) => id !== LEADING_WARNING)),
  ];
}

export function goalRows(run: TuneHeader): [label: string, value: string | null][] {
  const {
    workload,
    goal: { pins, weights },
  } = run;
  const request = listed([workloadLabel(workload), run.ownPrompt && "of your own text"]);
  return [
    ["Request", `${request}, in a context of ${workload.ctx}`],
    ["Fixed", settingsLabel(pins as Settings, Object.keys(pins) as SettingName[])],
    [
      "Weights",
      weights &&
        `${weights.pp.toFixed(2)} for prompt and ${weights.tg.toFixed(2)} for generation speed, in every ratio`,
    ],
  ];
}

/** The finalists in the order that they are shown. `baseline` is `null` unless it ran and lost. */
export function finalistsOf(run: TuneRun): { baseline: Entry | null; winner: Entry; all: Entry[] } {
  const entry = (finalist: Finalist, label: string, tone: Timed["tone"] = "plain"): Entry => ({
    ...finalist,
    label,
    tone,
    lengths: finalist.timed,
  });
  const base = run.command ? "Yours" : "Defaults";
  const kept = baselineWon(run);
  const baseline = run.baseline && !kept ? entry(run.baseline, base) : null;
  const winner = entry(run.winner, kept ? base : "Winner", "good");
  const others = run.runnersUp.map((other, index, { length }) =>
    entry(other, length > 1 ? `Runner-up ${index + 1}` : "Runner-up"),
  );
  return { baseline, winner, all: [...(baseline ? [baseline] : []), winner, ...others] };
}

/** The speeds on pp512 and tg128, unless they only repeat the winner's. */
export function standardSpeeds({ standard, winner }: TuneRun): TuneRun["standard"] {
  const repeats =
    standard?.pp.median === winner.pp.median && standard.tg.median === winner.tg.median;
  return repeats ? null : standard;
}

function requestTable(run: TuneRun): Block {
  const { winner, all } = finalistsOf(run);
  // Speeds from an empty cache say nothing of a request at depth.
  const asked = winner.timed.depth === run.workload.depth ? run.workload : null;
  const row = (label: string, { pp, tg }: Result, workload: Workload | null): string[] => [
    label,
    speed(pp.median),
    speed(tg.median),
    workload ? formatDuration(workload.promptTokens / pp.median) : "-",
    workload ? formatDuration(requestTime(workload).cost({ pp: pp.median, tg: tg.median })) : "-",
  ];
  const rows = all.map((one) => row(one.label, one, asked));
  const standard = standardSpeeds(run);
  if (standard) {
    const tool = standard.measuredBy === winner.measuredBy ? "" : `${standard.measuredBy} `;
    rows.push(row(`${winner.label}, ${tool}pp512 tg128`, standard, standard.workload));
  }
  const by = `By ${winner.measuredBy}${asked?.depth ? `, at depth ${asked.depth}` : ""}`;
  return plainTable([by, "Prompt t/s", "Gen t/s", "1st token", "Request"], "lrrrr", rows);
}

/** Says so wherever a request's time was worked out from a shorter run. */
function shortenedNote({ winner, baseline, workload }: TuneRun): string | null {
  const lengths = ({ promptTokens, genTokens, depth }: Workload): string =>
    `pp${promptTokens} and tg${genTokens}${depth === workload.depth ? "" : ` at depth ${depth}, not ${workload.depth}`}`;
  const [asked, own, base] = [workload, winner.timed, (baseline ?? winner).timed].map(lengths);
  if (own === asked && base === asked) return null;
  const timed =
    own === base
      ? `Timed on ${own}`
      : `The winner was timed on ${own}, and the slower baseline on ${base}`;
  const derived =
    winner.timed.depth === workload.depth ? " The times are worked out from those speeds." : "";
  return `${timed}.${derived}`;
}

function facts(run: TuneRun): Block {
  const { winner, baseline, seconds } = run;
  const took = formatDuration(seconds.search + seconds.confirm);
  return fieldList([
    ["Changed", baseline && !baselineWon(run) && !run.command && difference(run, baseline, winner)],
    ["Target", run.hardware.system.target],
    ["Limit", run.roofline && rooflineText(run.roofline)],
    ["Model", modelLabel(run.model)],
    ["Engine", engineLabel(winner.engine, run.engines)],
    ...goalRows(run),
    ["Run", `${run.id}, ${trialCount(run.trials)} in ${took}`],
  ]);
}

function optionsBlock(options: EmbeddedOptions): Block {
  const literal = (value: object): string =>
    inspect(value, { depth: 3, breakLength: Infinity, compact: true }).replaceAll("'", '"');
  const calls = [
    `const llama = await getLlama(${literal(options.getLlama)});`,
    `const model = await llama.loadModel(${literal(options.loadModel).replace("{", "{ modelPath,")});`,
    `const context = await model.createContext(${literal(options.createContext)});`,
  ];
  // The terminal indents code, so the lines are wrapped as if they were indented already.
  const lines = calls.flatMap((call) => wrap(call, "  ", "    ")).map((line) => line.slice(2));
  return { type: "code", language: "js", lines };
}

function difference(
  { engines }: TuneRun,
  from: Pick<Result, "engine" | "settings">,
  to: Pick<Result, "engine" | "settings">,
): string {
  const parts = [
    from.engine !== to.engine && engineLabel(to.engine, engines),
    settingsLabel(to.settings, differingSettings(from.settings, to.settings)),
  ];
  return listed(parts) || "the same settings, spelled out";
}
