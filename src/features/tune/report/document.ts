import { formatBytes, formatDuration } from "../../../system/units.ts";
import { counted } from "../../../system/wording.ts";
import { SETTING_NAMES, type Settings } from "../../../engines/settings.ts";
import type { Finalist, TuneRun, UnfinishedTune } from "../record.ts";
import {
  type Document,
  detail,
  fieldList,
  listed,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { rooflineText } from "../../../report/roofline.ts";
import { modelDocument, unfinishedLead } from "../../../report/sections/identity.ts";
import { memorySection } from "../../../report/sections/memory.ts";
import { settingsTable } from "../../../report/sections/settings.ts";
import {
  sampleCharts,
  speedFigures,
  speedTable,
  type Timed,
} from "../../../report/sections/speeds.ts";
import { trialSections } from "./trial-sections.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { baselineWon, trialCount } from "./verdict.ts";
import { engineLabel, workloadLabel } from "../../../report/wording.ts";
import { settingsLabel } from "../../../report/settings.ts";
import { tuneAnswer } from "./answer.ts";

type Entry = Finalist & Timed;

export function tuneDocument(run: TuneRun, shell: Shell): Document {
  const { baseline, winner, entries } = entriesOf(run);
  const loads = entries.map(({ label, memory }) => ({ label, memory: memory ?? [] }));
  const chosen = entries.filter(({ automatic }) => automatic).map(({ label }) => label);
  const columns = entries.map(({ label, settings }) => ({ heading: label, settings }));
  return modelDocument(run, [
    tuneAnswer(run, speedFigures(winner, baseline), shell),
    speedSection(run, entries),
    section("Settings", [
      settingsTable(columns, run.engines, baseline !== null && entries.length === 2),
      chosen.length > 0 && {
        type: "note",
        text: `${chosen.join(", ")}: where no flag was given, this is the engine's own choice.`,
      },
    ]),
    ...trialSections(run),
    memorySection(run, loads),
    methodSection(run, entries),
  ]);
}

export function unfinishedTuneDocument(run: UnfinishedTune): Document {
  return modelDocument(run, [
    section(null, [
      unfinishedLead(run.status, "It has no winner, and nothing in it is proven."),
      { type: "text", text: "The same llamatach tune command goes on from these trials." },
      { type: "warnings", warnings: run.warnings },
    ]),
    ...trialSections(run).map((one) => ({ ...one, detail: false })),
    memorySection(run),
    methodSection(run, []),
  ]);
}

/** `baseline` is `null` unless it ran and lost. */
function entriesOf(run: TuneRun): { baseline: Entry | null; winner: Entry; entries: Entry[] } {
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
  return { baseline, winner, entries: [...(baseline ? [baseline] : []), winner, ...others] };
}

function speedSection(
  { winner, standard, workload, roofline }: TuneRun,
  entries: Entry[],
): Section {
  const shortened = entries.some(
    ({ timed }) =>
      timed.promptTokens !== workload.promptTokens || timed.genTokens !== workload.genTokens,
  );
  const repeats =
    standard?.pp.median === winner.pp.median && standard.tg.median === winner.tg.median;
  const extra = standard && !repeats ? standard : null;
  const notes = [
    `Timed by ${winner.measuredBy}, with a fresh process for each sample.`,
    shortened && "A slow run was cut to the start of each phase, as its test's name shows.",
    extra &&
      `"Standard" is the recommended setting as ${extra.measuredBy} times it in one process, which gives no interval.`,
  ];
  const rows: Timed[] = extra
    ? [...entries, { ...extra, label: "Standard", tone: "plain", lengths: extra.workload }]
    : entries;
  return section("Confirmed speeds", [
    sampleCharts(entries, "Setting"),
    speedTable(rows),
    roofline && { type: "text", text: rooflineText(roofline) },
    { type: "note", text: notes.filter(Boolean).join(" ") },
  ]);
}

function methodSection(run: TuneRun | UnfinishedTune, entries: readonly Entry[]): Section {
  const { workload, goal, engines } = run;
  const { pins, weights } = goal;
  const each = (value: (entry: Entry) => string): string =>
    entries.map((entry) => `${entry.label.toLowerCase()} ${value(entry)}`).join(", ");
  const took = run.status === "done" && formatDuration(run.seconds.search + run.seconds.confirm);
  return detail("Method", [
    fieldList([
      ["Request", listed([workloadLabel(workload), run.ownPrompt && "of your own text"])],
      ["Context", counted(workload.ctx, "token")],
      [
        "1st token",
        each(({ firstTokenSeconds }) =>
          firstTokenSeconds === null ? "-" : formatDuration(firstTokenSeconds),
        ),
      ],
      ["Load", each(({ loadSeconds }) => formatDuration(loadSeconds))],
      ["Builds", engines.length > 1 && each(({ engine }) => engineLabel(engine, engines))],
      ["Search", listed([goal.mode, trialCount(run.trials), took])],
      [
        "Limits",
        `a cache of ${goal.minKv} or larger, and ${formatBytes(goal.marginBytes)} free on each GPU`,
      ],
      [
        "Fixed",
        settingsLabel(
          pins as Settings,
          SETTING_NAMES.filter((name) => name in pins),
        ),
      ],
      [
        "Weights",
        weights &&
          `${weights.pp.toFixed(2)} for prompt and ${weights.tg.toFixed(2)} for generation speed, in every ratio`,
      ],
      ["Folder", run.command?.directory !== "." && run.command?.directory],
      ["RPC", run.rpc.join(", ")],
    ]),
  ]);
}
