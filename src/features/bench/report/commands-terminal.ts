import { counted } from "../../../system/wording.ts";
import type { CommandResult, CommandsRun } from "../record.ts";
import { figureInterval, figureValue } from "../../../report/figures.ts";
import { judgedBlocks } from "../../../report/judgement.ts";
import {
  clip,
  fields,
  page,
  type Style,
  table,
  withHeading,
  wrap,
} from "../../../report/layout.ts";
import { shellWords } from "../../../report/shell.ts";
import { shellOf } from "../../../report/shell-names.ts";
import { warningLines } from "../../../report/wording.ts";

const NAME_WIDTH = 40;

export function renderCommands(run: CommandsRun, style: Style): string {
  const several = run.results.length > 1;
  const runs = Math.max(0, ...run.results.map(({ figures }) => figures[0]?.samples.length ?? 0));
  const shell = shellOf(run.hardware.system.platform);
  return page([
    ...run.results.map((result, index) => [
      ...wrap(shellWords(result.argv, shell).join(" "), several ? `#${index + 1}  ` : "").map(
        style.bold,
      ),
      ...figureLines(result, style),
    ]),
    ...judgedBlocks(run, style),
    fields([
      ["Method", `${counted(runs, "run")}${several ? " each, interleaved" : ""}`],
      ["Run", run.id],
    ]),
    warningLines(run.warnings, style),
  ]);
}

function figureLines({ figures }: CommandResult, style: Style): string[] {
  if (figures.length === 0) return [];
  const rows = figures.map((figure) => [
    clip(figure.name, NAME_WIDTH),
    figureValue(figure.median, figure.unit),
    figureInterval(figure),
  ]);
  return withHeading(table([["", "Median", "95% interval"], ...rows], "lrr"), style);
}
