import { counted } from "../../../system/wording.ts";
import {
  changedSettings,
  SERVER_DEFAULTS,
  SETTING_NAMES,
  type SettingName,
} from "../../../engines/settings.ts";
import type { TextRun } from "../../run/record.ts";
import type { BenchResult, BenchRun } from "../record.ts";
import { speedNames } from "../../../runs/gate/subjects.ts";
import { judgedBlocks } from "../../../report/judgement.ts";
import { fields, page, type Style, table, withHeading, wrap } from "../../../report/layout.ts";
import { rooflineText } from "../../../report/roofline.ts";
import {
  buildLabel,
  engineLabel,
  modelLabel,
  ratioInterval,
  speed,
  speedInterval,
  times,
  warningLines,
} from "../../../report/wording.ts";
import { settingName, settingValue } from "../../../report/settings.ts";

const ALWAYS_SHOWN: readonly SettingName[] = [
  "ngl",
  "fa",
  "ctk",
  "ctv",
  "batch",
  "ubatch",
  "threads",
];
const VERDICTS = {
  faster: "faster",
  slower: "slower",
  "no-change": "no real difference",
  inconclusive: "inconclusive; more --runs may settle it",
} as const;

export function renderBench(run: BenchRun, style: Style): string {
  const runs = Math.max(...run.results.map((result) => result.pp?.samples.length ?? 0));
  return page([
    ...run.results.map((result) => resultLines(run, result, style)),
    ...judgedBlocks(run, style),
    fields([
      ["Target", run.hardware.system.target ?? null],
      ["Model", modelLabel(run.model)],
      [
        "Method",
        `${counted(runs, "fresh run")}${run.results.length > 1 ? " each, interleaved" : ""}`,
      ],
      ["Run", run.id],
    ]),
    warningLines(run.warnings, style),
  ]);
}

export function renderTextSpeeds(run: TextRun, style: Style): string {
  const phase = (tokens: number, rate: number | null): string =>
    counted(tokens, "token") + (rate === null ? "" : ` at ${speed(rate)} tokens/s`);
  return page([
    fields([
      ["Prompt", phase(run.promptTokens, run.pp)],
      ["Generation", phase(run.genTokens, run.tg)],
      [
        "Engine",
        `${run.engines.map(buildLabel).join()}, loaded in ${run.loadSeconds.toFixed(1)} s`,
      ],
    ]),
    warningLines(run.warnings, style),
  ]);
}

function resultLines(run: BenchRun, result: BenchResult, style: Style): string[] {
  const label = engineLabel(result.engine, run.engines);
  const [pp, tg] = speedNames(run.workload);
  const tests = [
    [pp, result.pp],
    [tg, result.tg],
  ] as const;
  const rows = tests.flatMap(([name, summary]) =>
    summary ? [[name, speed(summary.median), speedInterval(summary), speed(summary.variance)]] : [],
  );
  const heading = ["", "Median tokens/s", "95% interval", "Variance"];
  const { comparison, failure } = result;
  const first = engineLabel(run.results[0]?.engine ?? "", run.engines);
  const against =
    comparison &&
    `${times(comparison.ratio)} the speed of ${first} (${ratioInterval(comparison)}): ${VERDICTS[comparison.verdict]}.`;
  return [
    ...wrap(result.engine === "embedded" ? label : `${label}, ${result.engine}`).map(style.bold),
    ...wrap(settingsLine(result)),
    ...(rows.length > 0 ? withHeading(table([heading, ...rows], "lrrr"), style) : []),
    ...(result.roofline ? wrap(rooflineText(result.roofline)) : []),
    ...(against ? wrap(against) : []),
    ...(failure ? wrap(failure.message, "Failed: ", "  ").map(style.bad) : []),
  ];
}

function settingsLine({ settings }: BenchResult): string {
  const { threads } = settings;
  const unusual = changedSettings({ ...SERVER_DEFAULTS, threads, threadsBatch: threads }, settings);
  return SETTING_NAMES.filter((name) => ALWAYS_SHOWN.includes(name) || unusual.includes(name))
    .map((name) => `${settingName(name)} ${settingValue(settings, name)}`)
    .join(", ");
}
