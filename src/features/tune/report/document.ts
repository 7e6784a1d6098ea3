import { basename } from "node:path/win32";
import { gainsBlocks, wordsNote } from "./gains.ts";
import { formatBytes, formatDuration } from "../../../system/units.ts";
import type { TuneRun, UnfinishedTune } from "../record.ts";
import {
  type Document,
  detail,
  fieldList,
  type Figure,
  listed,
  note,
  paragraph,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { modelDocument, unfinishedLead } from "../../../report/sections/identity.ts";
import { duration } from "../../../report/sections/load.ts";
import { usersName } from "../../../runs/text-name.ts";
import { memorySection } from "../../../report/sections/memory.ts";
import { settingsTable } from "../../../report/settings.ts";
import {
  sampleCharts,
  speedFigures,
  speedTable,
  type Timed,
} from "../../../report/sections/speeds.ts";
import { lossMethod } from "./loss.ts";
import { usersBlocks } from "./users.ts";
import { trialSections } from "./trial-sections.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { baselineWon, trialCount } from "./verdict.ts";
import { engineLabel, ratioInterval, speed, times } from "../../../report/wording.ts";
import {
  type Entry,
  finalistsOf,
  goalRows,
  limitText,
  recommendation,
  remarks,
  standardSpeeds,
} from "./answer.ts";
import { winnerViews } from "../kind.ts";

export function tuneDocument(run: TuneRun, shell: Shell): Document {
  const { baseline, winner, all: entries } = finalistsOf(run);
  const loads = entries.map(({ label, memory }) => ({ label, memory: memory ?? [] }));
  const chosen = listed(entries.map(({ automatic, label }) => automatic && label));
  const columns = entries.map(({ label, settings }) => ({ heading: label, settings }));
  const figures = [
    gainFigure(run),
    ...(winner.load
      ? loadFigures(winner.load)
      : [...speedFigures(winner, baseline), firstTokenFigure(run)]),
  ];
  return modelDocument(
    run,
    [
      section(null, [
        { type: "figures", figures },
        ...recommendation(run, shell),
        note(
          basename(run.model.path) === run.model.path &&
            `This report leaves out folders, so that it can be posted. For the whole command, run: llamatach report ${run.id}`,
        ),
        ...gainsBlocks(run),
        wordsNote(run),
        ...remarks(run, shell),
      ]),
      section("What users saw", usersBlocks(run, entries)),
      speedSection(run, entries),
      section("Settings", [
        settingsTable(columns, run.engines, baseline !== null && entries.length === 2),
        note(chosen && `${chosen}: where no flag was given, this is the engine's own choice.`),
      ]),
      ...trialSections(run),
      memorySection(run, loads),
      methodSection(run, entries),
    ],
    winnerViews(run),
  );
}

export function unfinishedTuneDocument(run: UnfinishedTune): Document {
  return modelDocument(run, [
    section(null, [
      unfinishedLead(run.status, "It has no winner, and nothing in it is proven."),
      paragraph("The same llamatach tune command goes on from these trials."),
      warningList(run.warnings),
    ]),
    ...trialSections(run).map((one) => ({ ...one, detail: false })),
    memorySection(run),
    methodSection(run, []),
  ]);
}

/** A ratio is shown here only when it is the winner's, and proven. */
function gainFigure(run: TuneRun): Figure {
  const { gain } = run;
  if (!gain) return { label: "Gain", value: "Unknown", detail: "the baseline does not load" };
  const label = "Proven gain";
  return baselineWon(run) || gain.verdict !== "faster"
    ? { label, value: "None", detail: "no setting is proven faster" }
    : { label, value: times(gain.ratio), detail: ratioInterval(gain), tone: "good" };
}

function loadFigures(load: NonNullable<Entry["load"]>): Figure[] {
  return [
    {
      label: "Tokens/s",
      value: speed(load.outputTokensPerSecond),
      detail: `for ${usersName(load)}`,
    },
    {
      label: "First token",
      value: duration(load.firstTokenSeconds.median),
      detail: "at the median",
    },
  ];
}

function firstTokenFigure({ winner, workload }: TuneRun): Figure {
  const { task, promptTokens } = workload;
  if (task)
    return {
      label: "Inputs/s",
      value: speed(winner.pp.median / promptTokens),
      detail: `of ${promptTokens} tokens`,
    };
  return {
    label: "First token",
    value: winner.firstTokenSeconds === null ? "Unknown" : formatDuration(winner.firstTokenSeconds),
    detail: `after ${workload.promptTokens} prompt tokens`,
  };
}

function speedSection(run: TuneRun, entries: Entry[]): Section {
  const { winner, workload } = run;
  const shortened = entries.some(
    ({ timed }) =>
      timed.promptTokens !== workload.promptTokens || timed.genTokens !== workload.genTokens,
  );
  const extra = standardSpeeds(run);
  const notes = [
    `Timed by ${workload.task ? "the client" : winner.measuredBy}, with a fresh process for each sample.`,
    shortened && "A slow run was cut to the start of each phase, as its test's name shows.",
    extra &&
      `"Standard" is the recommended setting${winner.settings.drafting?.length ? ", without its drafter," : ""} as ${extra.measuredBy} times it in one process, which gives no interval.`,
  ];
  const rows: Timed[] = extra
    ? [...entries, { ...extra, label: "Standard", tone: "plain", lengths: extra.workload }]
    : entries;
  return section(
    winner.pp.samples.length > 1 ? "Confirmed speeds" : "Speeds in one run (not confirmed)",
    [
      sampleCharts(entries, "Setting"),
      speedTable(rows),
      paragraph(limitText(run)),
      note(notes.filter(Boolean).join(" ")),
    ],
  );
}

function methodSection(run: TuneRun | UnfinishedTune, entries: readonly Entry[]): Section {
  const { goal, engines } = run;
  const each = (value: (entry: Entry) => string): string =>
    entries.map((entry) => `${entry.label.toLowerCase()} ${value(entry)}`).join(", ");
  const took = run.status === "done" && formatDuration(run.seconds.search + run.seconds.confirm);
  const loses =
    goal.maxKld === undefined
      ? ""
      : `, with a loss of quality (KL divergence) of at most ${goal.maxKld}`;
  return detail("Method", [
    fieldList([
      ...goalRows(run),
      [
        run.workload.task ? "An input" : "1st token",
        each(({ firstTokenSeconds }) =>
          firstTokenSeconds === null ? "-" : formatDuration(firstTokenSeconds),
        ),
      ],
      ["Load", each(({ loadSeconds }) => formatDuration(loadSeconds))],
      ["Builds", engines.length > 1 && each(({ engine }) => engineLabel(engine, engines))],
      ["Search", listed([goal.mode, trialCount(run.trials), took])],
      [
        "Limits",
        `a KV cache no smaller than ${goal.minKv}${loses}, and ${formatBytes(goal.marginBytes)} free on each GPU`,
      ],
      ["Loss", run.status === "done" && lossMethod(run)],
      ["Folder", run.command?.directory !== "." && run.command?.directory],
      ["RPC", run.rpc.join(", ")],
    ]),
  ]);
}
