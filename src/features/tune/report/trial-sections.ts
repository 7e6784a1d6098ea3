/** The search's short probes. Nothing here is proven, and each part says so. */
import { PLACEMENT } from "../../../engines/settings.ts";
import type { Trial, TuneHeader } from "../record.ts";
import {
  type Chart,
  type ChartRow,
  chartList,
  detail,
  listed,
  note,
  type Section,
  section,
  type Tone,
} from "../../../report/document/document.ts";
import { engineLabel, speed, times } from "../../../report/wording.ts";
import { notableSettings, settingsInWords } from "../../../report/settings.ts";
import { phaseName, SPEEDS } from "../../../report/sections/speeds.ts";
import { familyOf } from "../../../engines/all.ts";

const ENDINGS: Readonly<Record<Trial["status"], string>> = {
  running: "unfinished",
  ok: "",
  "out-of-memory": "out of memory",
  "cut-off": "cut off",
  failed: "failed",
  skipped: "skipped",
};

export function trialSections(run: TuneHeader): Section[] {
  if (run.trials.length === 0) return [];
  return [
    section("Each setting's effect (estimates)", [chartList([effectChart(run)])]),
    detail("Trials (estimates)", [
      note(
        "From short probes, which time only the phase that a change can affect. Each ratio is against the best setting until then, and is not proven.",
      ),
      chartList(SPEEDS.map((phase) => probeChart(run, phase))),
      {
        type: "table",
        heading: ["No.", "Stage", "Change", ...speedHeadings(run.workload), "Estimate"],
        align: "rllrrl",
        rows: run.trials.map((trial, index) => ({
          cells: [
            String(index + 1),
            trial.stage,
            trialLabel(trial, run),
            speed(trial.pp),
            speed(trial.tg),
            outcomeOf(trial) || "not compared",
          ],
          tone: trial.failure ? "bad" : trial.chosen ? "good" : "plain",
        })),
      },
      ...run.trials.map(({ failure }, index) =>
        note(failure && `Trial ${index + 1}: ${failure.message}`),
      ),
    ]),
  ];
}

function speedHeadings({ task }: TuneHeader["workload"]): [string, string] {
  return task ? ["Input t/s", "Query t/s"] : ["Prompt t/s", "Gen t/s"];
}

/** What sets a trial apart, such as `micro-batch 256`. */
export function trialLabel(
  { stage, engine, settings, changed, depth }: Trial,
  { engines, command, workload }: Pick<TuneHeader, "engines" | "command"> & Partial<TuneHeader>,
): string {
  const start = stage === "defaults";
  const placement = notableSettings([{ settings }], engines).filter((name) =>
    PLACEMENT.some((one) => one === name),
  );
  // Each make of engine has a search of its own.
  const named = start || stage === "builds" || engines.some(({ id }) => familyOf(id).other);
  const label = listed([
    engines.length > 1 && named && engineLabel(engine, engines),
    start && (command ? "your command" : familyOf(engine).other ? "as it is" : "defaults"),
    stage === "recheck" && "again",
    stage === "drafting" && changed.length === 0 && "drafting off, on real text",
    stage === "serving" && changed.length === 0 && "as it is, on the traffic",
    stage === "confirm" && "at full context",
    settingsInWords(settings, start && placement.length > 0 ? placement : changed),
  ]);
  const shallow = depth !== undefined && depth < (workload?.depth ?? 0) && !workload?.text;
  return listed([label || "the same, again", shallow && `at depth ${depth}`]);
}

export function outcomeOf({ ratio, status, chosen }: Trial): string {
  return listed([ratio !== null && times(ratio), ENDINGS[status], chosen && "best so far"]);
}

function probeChart(run: TuneHeader, phase: "pp" | "tg"): Chart {
  const rows = run.trials.flatMap((trial, index): ChartRow[] => {
    const value = trial[phase];
    const label = `${index + 1}. ${trialLabel(trial, run)}`;
    if (value === null) {
      return trial.failure ? [{ label, text: ENDINGS[trial.status], tone: "bad" }] : [];
    }
    const tone = trial.chosen ? "good" : "plain";
    return [
      { label, text: speed(value), tone, bars: [{ value, tone }], tick: trial.against?.[phase] },
    ];
  });
  return {
    title: `${phaseName(phase, run.workload)} probes`,
    caption: "Probes differ, so hold each bar against its own mark.",
    rowsLabel: "Trial",
    axisLabel: "Estimated tokens per second",
    scale: "linear",
    rows: rows.some(({ bars }) => bars) ? rows : [],
    legend: [
      { mark: "bar", tone: "good", label: "Best so far" },
      { mark: "bar", tone: "plain", label: "Not chosen" },
      { mark: "tick", tone: "plain", label: "The best until then" },
    ],
  };
}

/** The trials of a stage stay together, and the stages that gained most come first. */
function effectChart(run: TuneHeader): Chart {
  const rated = run.trials
    .flatMap((trial, index) => (trial.ratio ? { trial, ratio: trial.ratio, index } : []))
    .sort((a, b) => b.ratio - a.ratio);
  const stages = [...new Set(rated.map(({ trial }) => trial.stage))];
  const rows = stages
    .flatMap((stage) => rated.filter(({ trial }) => trial.stage === stage))
    .map(({ trial, ratio, index }): ChartRow => {
      const tone: Tone = trial.chosen ? "good" : ratio < 1 ? "warn" : "plain";
      const label = `${index + 1}. ${trialLabel(trial, run)}`;
      return { label, text: times(ratio), tone, bars: [{ value: ratio, tone }], tick: 1 };
    });
  return {
    title: run.goal.weights ? "Weighted speed, by change" : "Speed of a whole request, by change",
    caption: "Each change against the best setting until then, in short probes. None is proven.",
    rowsLabel: "Trial and its change",
    axisLabel: "Estimated speed ratio (log scale)",
    scale: "ratio",
    rows,
    legend: [
      { mark: "bar", tone: "good", label: "Best so far" },
      { mark: "bar", tone: "plain", label: "Not chosen" },
      { mark: "bar", tone: "warn", label: "Slower" },
    ],
  };
}
