import type { BenchResult, BenchRun } from "../record.ts";
import { type Block, type Document, section } from "../../../report/document/document.ts";
import { rooflineText } from "../../../report/roofline.ts";
import { benchFlags, commandBlock, lengthFlags } from "../../../report/sections/command.ts";
import { modelDocument, unfinishedLead } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";
import { memorySection } from "../../../report/sections/memory.ts";
import { notableSettings, settingsTable } from "../../../report/sections/settings.ts";
import {
  sampleCharts,
  speedFigures,
  speedTable,
  type Timed,
} from "../../../report/sections/speeds.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { engineLabel, ratioInterval, times } from "../../../report/wording.ts";

export function benchDocument(run: BenchRun, shell: Shell): Document {
  const { results, engines } = run;
  const several = results.length > 1;
  const labelOf = ({ engine }: BenchResult): string => engineLabel(engine, engines);
  const timed = results.map(
    (result): Timed => ({
      ...result,
      label: several ? labelOf(result) : "",
      tone: "plain",
      lengths: run.workload,
    }),
  );
  const instruments = [...new Set(results.map(({ measuredBy }) => measuredBy))].join(" and ");
  const turns = several ? " The engines took turns." : "";
  const columns = results.map((one) => ({ ...one, heading: several ? labelOf(one) : "Value" }));
  return modelDocument(run, [
    section(null, [
      unfinishedLead(run.status, "These are the samples so far."),
      { type: "figures", figures: several ? [] : timed.flatMap((one) => speedFigures(one)) },
      gateLead(run),
      ...results.map((result) => outcome(run, result)),
      speedTable(timed),
      ...results.map(
        (one): Block | undefined =>
          one.roofline && {
            type: "text",
            text: `${several ? `${labelOf(one)}: ` : ""}${rooflineText(one.roofline)}`,
          },
      ),
      {
        type: "note",
        text: `Timed by ${instruments}, with a fresh process for each sample.${turns}`,
      },
      { type: "warnings", warnings: run.warnings },
    ]),
    ...judgedSections(run),
    section("Samples", [sampleCharts(timed, several ? "Engine" : "Test")]),
    section("Settings", [
      settingsTable(columns, engines),
      { type: "text", text: "To measure it again:" },
      commandBlock(commandOf(run), shell),
    ]),
    memorySection(run),
  ]);
}

function outcome({ results, engines }: BenchRun, result: BenchResult): Block | null {
  const { comparison, failure } = result;
  const [label, first] = [result, results[0]].map((one) => engineLabel(one?.engine ?? "", engines));
  if (failure) return { type: "lead", text: `${label} failed: ${failure.message}` };
  if (!comparison) return null;
  const verdict = comparison.verdict === "no-change" ? "no real difference" : comparison.verdict;
  const text = `${label} has ${times(comparison.ratio)} the speed of ${first} on a whole request (${ratioInterval(comparison)}): ${verdict}.`;
  return { type: "lead", text };
}

function commandOf({ model, engines, results, workload, rpc }: BenchRun): string[] {
  const names = notableSettings(results, engines).filter(
    (name) =>
      engines.some(({ settings }) => settings.includes(name)) &&
      results.every(({ settings }) => settings[name] !== null),
  );
  const runs = Math.max(0, ...results.map(({ pp }) => pp?.samples.length ?? 0));
  return [
    "llamatach",
    "bench",
    model.path,
    ...engines.flatMap(({ id }) => ["--engine", id]),
    ...(rpc.length > 0 ? ["--rpc", rpc.join(",")] : []),
    ...benchFlags(results[0]?.settings ?? {}, names),
    ...lengthFlags(workload),
    ...(runs > 0 ? ["--runs", String(runs)] : []),
  ];
}
