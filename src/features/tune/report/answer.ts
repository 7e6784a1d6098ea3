/** What `tune` prints, and the parts of it that open the full report. */
import { isTimedAsAsked } from "../finished-run.ts";
import { gainsBlocks, serverAdvice, wordsNote } from "./gains.ts";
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
import { engineNotice, withoutEngineNotice } from "../../../report/sections/identity.ts";
import { applyBlocks, otherSideBlocks, switchText } from "./handover.ts";
import type { Timed } from "../../../report/sections/speeds.ts";
import { differingSettings, settingsInWords, settingsLabel } from "../../../report/settings.ts";
import { shellWords } from "../../../report/shell.ts";
import { type Shell, shellOf } from "../../../report/shell-names.ts";
import {
  engineLabel,
  modelLabel,
  ratioInterval,
  speed,
  times,
  workloadLabel,
} from "../../../report/wording.ts";
import type { Finalist, TuneHeader, TuneRun } from "../record.ts";
import { largerBudget } from "./larger-budget.ts";
import { lossReason, lossText } from "./loss.ts";
import { usersBlocks, usersNotes } from "./users.ts";
import {
  baselineWon,
  headline,
  LEAST_NOTABLE_RATIO,
  ownSetup,
  trialCount,
  verification,
} from "./verdict.ts";

export type Entry = Finalist & Timed;

/** No flag makes up for these, so they come just before the flags. */
const LEADING_WARNINGS: readonly string[] = ["slow-build", "needs-smaller-cache"];
/** These break no limit of the user's, so their commands are worth showing. */
const USABLE: readonly string[] = ["unproven", "smaller-cache"];
const REASONS: ReadonlyMap<string, string> = new Map([
  ["unproven", "that is not proven"],
  ["outside-limits", "some of its requests failed or broke a limit"],
  ["smaller-cache", "it changes the output, and a gain of 5% is not proven"],
  ["below-min-kv", "its cache is smaller than `tune --min-kv` allows"],
  ["tighter-margin", "it leaves less memory free; try a lower `tune --margin`"],
]);

/** The recommendation is last, so that it is on the screen when the tune ends. */
export function tuneAnswer(
  run: TuneRun,
  shell: Shell = shellOf(run.hardware.system.platform),
): Section[] {
  return [
    section(null, [
      facts(run),
      ...(run.winner.load ? usersBlocks(run, finalistsOf(run).all) : [requestTable(run)]),
      attached(fieldList(runnerUpRows(run))),
      attached(note(standardNote(run))),
      attached(note(shortenedNote(run))),
      ...remarks(run, shell),
      wordsNote(run),
      ...gainsBlocks(run),
      ...recommendation(run, shell),
      paragraph(fileNote(run)),
    ]),
  ];
}

/** The gain, the command to copy, and how far that was tried. */
export function recommendation(run: TuneRun, shell: Shell): (Block | null)[] {
  const { embeddedOptions } = run;
  const changed = (sign: string, side: "from" | "to"): string[] => {
    const words = run.changes.flatMap((change) => change[side]);
    return words.length > 0
      ? wrap(shellWords(words, shell).join(" "), `  ${sign} `, `  ${sign} `).map((line) =>
          line.slice(2),
        )
      : [];
  };
  return [
    warningList(run.warnings.filter(({ id }) => LEADING_WARNINGS.includes(id))),
    ...otherSideBlocks(run, shell),
    lead(switchText(run)),
    engineNotice(run.warnings),
    lead(headline(run)),
    embeddedOptions && optionsBlock(embeddedOptions),
    paragraph(embeddedOptions && "The nearest llama-server command, whose speed was not measured:"),
    ...applyBlocks(run, run, shell),
    paragraph(run.source?.directory ? `Start it in ${run.source.directory}.` : null),
    run.source?.diff
      ? null
      : { type: "code", language: "diff", lines: [...changed("-", "from"), ...changed("+", "to")] },
    paragraph(lossText(run)),
    ...usersNotes(run),
    paragraph(!embeddedOptions && verification(run)),
    lead(largerBudget(run)?.advice),
    serverAdvice(run),
  ];
}

/** Leads into the diff, which is printed as it is, so that `patch` can read it. */
function fileNote({ source, gain }: TuneRun): string | null {
  if (!source?.path) return null;
  if (source.diff === null)
    return `That cannot be shown as a diff of ${source.path}, so make the changes above by hand.`;
  // A long diff pushes the headline off the screen.
  const proven = gain?.verdict === "faster" ? ` ${times(gain.ratio)} (${ratioInterval(gain)})` : "";
  return source.diff
    ? `The same${proven} for ${source.path}, which has not been touched. To apply it, save this answer as FILE and run \`patch ${source.path} FILE\`:`
    : `${source.path} can stay as it is.`;
}

/** The other warnings, and what else may be faster. */
export function remarks(run: TuneRun, shell: Shell): (Block | null)[] {
  const others = run.alternatives
    .filter((other) => other.ratio >= LEAST_NOTABLE_RATIO)
    .flatMap((other) => {
      const change = difference(run, run.winner, other);
      const command = applyBlocks(run, other, shell);
      if (other.slowerOn) {
        const text = `Also: ${change} is ${times(other.ratio)} as fast on the whole, but over 5% slower on ${other.slowerOn.join(" and ")}:`;
        return [paragraph(text), ...command];
      }
      const reason =
        other.loss && other.loss.verdict !== "within"
          ? lossReason(other.loss, run)
          : (REASONS.get(other.reason) ?? `it was set aside (${other.reason})`);
      const text = `Also: ${change} may be ${times(other.ratio)} as fast, but ${reason}`;
      return USABLE.includes(other.reason)
        ? [paragraph(`${text}:`), ...command]
        : [paragraph(`${text}.`)];
    });
  return [
    warningList(
      withoutEngineNotice(run.warnings).filter(({ id }) => !LEADING_WARNINGS.includes(id)),
    ),
    ...others,
  ];
}

export function contextLabel({
  workload: { ctx },
  command,
}: Pick<TuneHeader, "workload" | "command">): string {
  const { slots = 1, slotCtx = ctx } = command ?? {};
  const each =
    slotCtx < ctx ? `, ${slotCtx} for each of ${slots} slots` : ` that ${slots} slots share`;
  return `a context of ${ctx}${slots > 1 ? each : ""}`;
}

export function goalRows(run: TuneHeader): [label: string, value: string | null][] {
  const {
    workload,
    goal: { pins, weights },
  } = run;
  const request = listed([
    workloadLabel(workload),
    run.ownPrompt && !workload.text && "of your own text",
  ]);
  return [
    ["Workload", `${request}, in ${contextLabel(run)}`],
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
    label: run.switching ? `${label}, ${engineLabel(finalist.engine, run.engines)}` : label,
    tone,
    lengths: finalist.timed,
  });
  const base = run.command || ownSetup(run) ? "Yours" : "Defaults";
  const kept = baselineWon(run);
  const baseline = run.baseline && !kept ? entry(run.baseline, base) : null;
  const winner = entry(run.winner, kept ? base : "Winner", "good");
  const others = run.runnersUp.map((other, index, { length }) =>
    entry(other, `Runner-up${length > 1 ? ` ${index + 1}` : ""}`),
  );
  return { baseline, winner, all: [...(baseline ? [baseline] : []), winner, ...others] };
}

/** The speeds on pp512 and tg128, unless they only repeat the winner's. */
export function standardSpeeds({ standard, winner }: TuneRun): TuneRun["standard"] {
  const repeats =
    standard?.pp.median === winner.pp.median && standard.tg.median === winner.tg.median;
  return repeats ? null : standard;
}

function inputTable(run: TuneRun): Block {
  const { promptTokens, genTokens } = run.workload;
  const rows = finalistsOf(run).all.map(({ label, pp, tg }) => [
    label,
    speed(pp.median / promptTokens),
    speed(pp.median),
    formatDuration(genTokens / tg.median),
  ]);
  return plainTable(["Timed by the client", "Inputs/s", "Tokens/s", "A query"], "lrrr", rows);
}

function requestTable(run: TuneRun): Block {
  if (run.workload.task) return inputTable(run);
  const { winner, all } = finalistsOf(run);
  // Speeds from an empty cache say nothing of a request at depth.
  const asked = isTimedAsAsked(winner.timed, run.workload) ? run.workload : null;
  const row = (label: string, { pp, tg }: Result, workload: Workload | null): string[] => [
    label,
    speed(pp.median),
    speed(tg.median),
    workload ? formatDuration(workload.promptTokens / pp.median) : "-",
    workload ? formatDuration(requestTime(workload).cost({ pp: pp.median, tg: tg.median })) : "-",
  ];
  const depth = asked?.text ? 0 : asked?.depth;
  const rows = all.map((one) => row(one.label, one, asked));
  const standard = standardSpeeds(run);
  if (standard) {
    const drafts = winner.settings.drafting?.length && !standard.settings.drafting?.length;
    const label = drafts ? "Drafting off" : run.switching ? "Recommended" : winner.label;
    rows.push(row(`${label}, standard test`, standard, standard.workload));
  }
  const by = `Timed by ${winner.measuredBy}${depth ? `, at depth ${depth}` : ""}`;
  return plainTable([by, "Prompt t/s", "Gen t/s", "1st token", "Request"], "lrrrr", rows);
}

/** What each changes, from the baseline or from the defaults of another make of engine. */
function runnerUpRows(run: TuneRun): [label: string, value: string][] {
  const { all } = finalistsOf(run);
  const base = run.baseline ?? run.winner;
  return all.slice(all.length - run.runnersUp.length).map((other) => {
    const isOther = run.switching && other.engine !== base.engine;
    const first = isOther ? run.trials.find(({ engine }) => engine === other.engine) : undefined;
    const unchanged = first && differingSettings(first.settings, other.settings).length === 0;
    return [`${other.label}:`, unchanged ? "its defaults" : difference(run, first ?? base, other)];
  });
}

function standardNote(run: TuneRun): string | null {
  const standard = !run.winner.load && !run.workload.task && standardSpeeds(run);
  if (!standard) return null;
  const { promptTokens, genTokens } = standard.workload;
  return `The standard test is the one that people quote: a prompt of ${promptTokens} random tokens and a reply of ${genTokens}, timed by ${standard.measuredBy}.`;
}

/** Says so wherever a request's time was worked out from a shorter run. */
function shortenedNote({ winner, baseline, workload }: TuneRun): string | null {
  if (workload.task) return null;
  if (workload.text)
    return winner.timed.text
      ? null
      : "Timed on one short request of random tokens, not on the text.";
  const lengths = ({ promptTokens, genTokens, depth }: Workload): string =>
    `${promptTokens} prompt and ${genTokens} generated tokens${depth === workload.depth ? "" : ` at depth ${depth}, not ${workload.depth}`}`;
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
    ["Limit", limitText(run)],
    ["Model", modelLabel(run.model)],
    ["Engine", engineLabel(winner.engine, run.engines)],
    ...goalRows(run),
    ["Run", `${run.id}, ${trialCount(run.trials)} in ${took}`],
  ]);
}

/** With a drafter, the limit is held against tg128 without one. */
export function limitText({ roofline, winner }: TuneRun): string | undefined {
  return (
    roofline &&
    (winner.settings.drafting?.length ? "With drafting off: " : "") + rooflineText(roofline)
  );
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
  { engines, switching }: TuneRun,
  from: Pick<Result, "engine" | "settings">,
  to: Pick<Result, "engine" | "settings">,
): string {
  const parts = [
    from.engine !== to.engine && `engine ${engineLabel(to.engine, engines)}`,
    // Two makes of engine differ in settings that only one of them has.
    (from.engine === to.engine || !switching) &&
      settingsInWords(to.settings, differingSettings(from.settings, to.settings)),
  ];
  return listed(parts) || "the same settings, spelled out";
}
