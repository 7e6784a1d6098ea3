import { formatDuration } from "../../system/units.ts";
import { counted } from "../../system/wording.ts";
import type { TextRun } from "./record.ts";
import { type Document, fieldList, section } from "../../report/document/document.ts";
import { modelDocument } from "../../report/sections/identity.ts";
import { memorySection } from "../../report/sections/memory.ts";
import { settingsTable } from "../../report/sections/settings.ts";
import { speed } from "../../report/wording.ts";

export function textDocument(run: TextRun): Document {
  const { settings, engines } = run;
  const phase = (tokens: number, rate: number | null): string =>
    counted(tokens, "token") + (rate === null ? "" : ` at ${speed(rate)} tokens/s`);
  return modelDocument(run, [
    section(null, [
      fieldList([
        ["Prompt", phase(run.promptTokens, run.pp)],
        ["Generation", phase(run.genTokens, run.tg)],
        ["Load", formatDuration(run.loadSeconds)],
        ["Context", counted(run.ctx, "token")],
      ]),
      { type: "note", text: "One request, so no interval. llamatach bench gives one." },
      { type: "warnings", warnings: run.warnings },
    ]),
    section("Settings", [
      settings
        ? settingsTable([{ heading: "Value", settings }], engines)
        : { type: "text", text: "The engine's own defaults." },
    ]),
    memorySection(run),
  ]);
}
