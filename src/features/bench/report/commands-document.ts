import { MIB } from "../../../system/units.ts";
import { counted } from "../../../system/wording.ts";
import type { CommandsRun } from "../record.ts";
import type { Figure } from "../../../measure/stats/figure.ts";
import {
  type Chart,
  chartList,
  type Document,
  listed,
  section,
} from "../../../report/document/document.ts";
import { figureInterval, figureValue } from "../../../report/figures.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import { subtitleOf, unfinishedLead } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";
import { machineSection } from "../../../report/sections/machine.ts";
import { sampleChart, sampleRow } from "../../../report/sections/speeds.ts";
import type { Shell } from "../../../report/shell-names.ts";

interface Sampled extends Figure {
  /** Such as `command 2`; empty where there is only one command. */
  side: string;
}

export function commandsDocument(run: CommandsRun, shell: Shell): Document {
  const { results, hardware } = run;
  const several = results.length > 1;
  const sampled = results.flatMap(({ figures }, index) =>
    figures.map((figure) => ({ ...figure, side: several ? `command ${index + 1}` : "" })),
  );
  const groups = [...new Set(sampled.map(({ name }) => name))].map((name) =>
    sampled.filter((figure) => figure.name === name),
  );
  return {
    title: `${counted(results.length, "command")} timed on ${hardware.cpu.name ?? "an unknown CPU"}`,
    subtitle: subtitleOf(run),
    sections: [
      section(null, [
        unfinishedLead(run.status, "These are the samples so far."),
        gateLead(run),
        ...results.flatMap(({ argv }, index) => [
          several && { type: "text" as const, text: `Command ${index + 1}:` },
          commandBlock(argv, shell),
        ]),
        { type: "warnings", warnings: run.warnings },
      ]),
      ...judgedSections(run),
      section("Figures", [
        chartList(groups.flatMap(figureChart)),
        {
          type: "table",
          heading: ["Figure", "Median", "95% interval", "Samples"],
          align: "lrrr",
          rows: groups.flat().map((figure) => ({
            cells: [
              listed([figure.name, figure.side]),
              figureValue(figure.median, figure.unit),
              figureInterval(figure),
              String(figure.samples.length),
            ],
          })),
        },
      ]),
      machineSection(hardware),
    ],
  };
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
