import type { AnyRun } from "../../runs/measurement.ts";
import { redact } from "../../runs/redact/redact.ts";
import { withoutSecrets } from "../../runs/save.ts";
import type { Document } from "../../report/document/document.ts";
import { markdownDocument } from "../../report/document/markdown.ts";
import { terminalDocument } from "../../report/document/terminal.ts";
import { dynoReport } from "./dyno.ts";
import type { ReportFormat } from "../../report/formats.ts";
import { htmlDocument } from "../../report/html/report.ts";
import { benchDocument } from "../bench/report/document.ts";
import { commandsDocument } from "../bench/report/commands-document.ts";
import { doctorDocument } from "../doctor/report.ts";
import { importedDocument } from "./imported.ts";
import { labDocument } from "../lab/report/document.ts";
import { microbenchDocument } from "../microbench/report/document.ts";
import { mixDocument } from "../mix/report/document.ts";
import { profileDocument } from "../profile/report/document.ts";
import { textDocument } from "../run/report.ts";
import { tuneDocument, unfinishedTuneDocument } from "../tune/report/document.ts";
import { makeStyle, type Style } from "../../report/layout.ts";
import { type Shell, shellOf } from "../../report/shell-names.ts";

export interface RenderOptions {
  /** What commands are quoted for. Default: PowerShell on Windows, else a POSIX shell. */
  shell?: Shell | undefined;
  /** For the terminal. Default: no colour. */
  style?: Style | undefined;
}

/** Markdown, HTML and llama-dyno's format are for posting, so they are redacted. */
export function renderReport(
  given: AnyRun,
  format: ReportFormat,
  { shell = shellOf(process.platform), style = makeStyle(false) }: RenderOptions = {},
): string {
  const run = given.kind === "imported" ? given : withoutSecrets(given);
  const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
  switch (format) {
    case "terminal":
      return terminalDocument(documentOf(run, shell), style);
    case "markdown":
      return markdownDocument(documentOf(redact(run), shell));
    case "html":
      return htmlDocument(documentOf(redact(run), shell));
    case "json":
      return json(run);
    case "dyno":
      return json(dynoReport(redact(run)));
  }
}

function documentOf(run: AnyRun, shell: Shell): Document {
  switch (run.kind) {
    case "tune":
      return run.status === "done" ? tuneDocument(run, shell) : unfinishedTuneDocument(run);
    case "bench":
      return benchDocument(run, shell);
    case "run":
      return textDocument(run);
    case "commands":
      return commandsDocument(run, shell);
    case "profile":
      return profileDocument(run, shell);
    case "mix":
      return mixDocument(run);
    case "doctor":
      return doctorDocument(run);
    case "microbench":
      return microbenchDocument(run);
    case "lab":
      return labDocument(run);
    case "imported":
      return importedDocument(run, shell);
  }
}
