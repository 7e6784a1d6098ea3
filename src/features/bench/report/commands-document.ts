import { MIB } from "../../../system/units.ts";
import { counted } from "../../../system/wording.ts";
import type { CommandsRun } from "../record.ts";
import type { Figure } from "../../../measure/stats/figure.ts";
import {
  attached,
  type Block,
  type Chart,
  chartList,
  type Document,
  fieldList,
  listed,
  paragraph,
  plainTable,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { figureInterval, figureValue } from "../../../report/figures.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import { subtitleOf, unfinishedLead } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";
import { machineSection } from "../../../report/sections/machine.ts";
import { sampleChart, sampleRow } from "../../../report/sections/speeds.ts";
import { type Shell, shellOf } from "../../../report/shell-names.ts";

interface Sampled extends Figure {
  /** Such as `command 2`; empty where there is only one command. */
  side: string;
}

/** What `bench --command` prints. */
export function commandsAnswer(run: CommandsRun): Section[] {
  const runs = Math.max(0, ...run.results.map(({ figures }) => figures[0]?.samples.length ?? 0));
  const facts = fieldList([
    ["Method", counted(runs, "run") + (run.results.length > 1 ? " each, interleaved" : "")],
    ["Run", run.id],
  ]);
  const shell = shellOf(run.hardware.system.platform);
  return [
    section(null, [...commandBlocks(run, shell), figureTable(run)]),
    ...judgedSections(run),
    section(null, [gateLead(run), facts, warningList(run.warnings)]),
  ];
}

export function commandsDocument(run: CommandsRun, shell: Shell): Document {
  const { results, hardware } = run;
  return {
    title: `${counted(results.length, "command")} timed on ${hardware.cpu.name ?? "an unknown CPU"}`,
    subtitle: subtitleOf(run),
    sections: [
      section(null, [
        unfinishedLead(run.status, "These are the samples so far."),
        gateLead(run),
        ...commandBlocks(run, shell),
        warningList(run.warnings),
      ]),
      ...judgedSections(run),
      section("Figures", [chartList(figuresByName(run).flatMap(figureChart)), figureTable(run)]),
      machineSection(hardware),
    ],
  };
}

function commandBlocks({ results }: CommandsRun, shell: Shell): (Block | null)[] {
  if (results.length === 1) return results.map(({ argv }) => commandBlock(argv, shell));
  return results.flatMap(({ argv }, index) => [
    paragraph(`Command ${index + 1}:`),
    attached(commandBlock(argv, shell)),
  ]);
}

function figuresByName({ results }: CommandsRun): Sampled[][] {
  const sampled = results.flatMap(({ figures }, index) =>
    figures.map((one) => ({ ...one, side: results.length > 1 ? `command ${index + 1}` : "" })),
  );
  const names = [...new Set(sampled.map(({ name }) => name))];
  return names.map((name) => sampled.filter((figure) => figure.name === name));
}

function figureTable(run: CommandsRun): Block {
  const rows = figuresByName(run)
    .flat()
    .map((figure) => [
      listed([figure.name, figure.side]),
      figureValue(figure.median, figure.unit),
      figureInterval(figure),
      String(figure.samples.length),
    ]);
  return plainTable(["Figure", "Median", "95% interval", "Samples"], "lrrr", rows);
}

function figureChart(sides: readonly Sampled[]): Chart[] {
  const [first] = sides;
  if (!first) return [];
  const [axisLabel, scale] = unitOf(first);
  const rows = sides.map((figure) => {
    const text = figureValue(figure.median, figure.unit);
    return sampleRow(figure.side || "the command", "plain", figure, text, scale);
  });
  return [sampleChart(first.name, rows, { rowsLabel: "Command", axisLabel, better: first.better })];
}

function unitOf({ unit, median }: Figure): [label: string, scale: number] {
  if (unit === "bytes") return ["Memory in MiB", 1 / MIB];
  if (unit === "seconds") return median < 1 ? ["Milliseconds", 1000] : ["Seconds", 1];
  return [unit ?? "Value, as the command printed it", 1];
}
