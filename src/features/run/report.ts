import { formatDuration } from "../../system/units.ts";
import { counted } from "../../system/wording.ts";
import type { TextRun } from "./kind.ts";
import {
  type Document,
  fieldList,
  note,
  paragraph,
  type Section,
  section,
  warningList,
} from "../../report/document/document.ts";
import { modelDocument } from "../../report/sections/identity.ts";
import { memorySection } from "../../report/sections/memory.ts";
import { settingsTable } from "../../report/settings.ts";
import { buildLabel, speed } from "../../report/wording.ts";

/** What `run` prints below the text. */
export function textAnswer(run: TextRun): Section[] {
  const phase = (tokens: number, rate: number | null): string =>
    counted(tokens, "token") + (rate === null ? "" : ` at ${speed(rate)} tokens/s`);
  const builds = run.engines.map(buildLabel).join();
  const speeds = fieldList([
    ["Prompt", phase(run.promptTokens, run.pp)],
    ["Generation", phase(run.genTokens, run.tg)],
    ["Engine", `${builds}, loaded in ${formatDuration(run.loadSeconds)}`],
    ["Context", counted(run.ctx, "token")],
  ]);
  return [section(null, [speeds, warningList(run.warnings)])];
}

export function textDocument(run: TextRun): Document {
  const { settings, engines } = run;
  return modelDocument(run, [
    ...textAnswer(run),
    section(null, [note("One request, so no interval. llamatach bench gives one.")]),
    section("Settings", [
      settings
        ? settingsTable([{ heading: "Value", settings }], engines)
        : paragraph("The engine's own defaults."),
    ]),
    memorySection(run),
  ]);
}
