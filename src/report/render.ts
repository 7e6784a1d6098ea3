/** A run of any kind, in a format of ours. */
import { redact, type SharingOptions } from "../runs/redact/redact.ts";
import type { Document } from "./document/document.ts";
import { markdownDocument } from "./document/markdown.ts";
import { terminalDocument } from "./document/terminal.ts";
import type { OwnFormat } from "./formats.ts";
import { htmlDocument } from "./html/report.ts";
import { makeStyle, type Style } from "./layout.ts";
import { type Shell, shellOf } from "./shell-names.ts";

export interface RenderOptions extends SharingOptions {
  /** What commands are quoted for. Default: PowerShell on Windows, else a POSIX shell. */
  shell?: Shell | undefined;
  /** For the terminal. Default: no colour. */
  style?: Style | undefined;
}

export type DocumentOf<Run> = (run: Run, shell: Shell) => Document;

/** Markdown and HTML are for posting, so they are redacted. */
export function renderRun<Run extends object>(
  run: Run,
  documentOf: DocumentOf<Run>,
  format: OwnFormat,
  { shell = shellOf(process.platform), style = makeStyle(false), ...sharing }: RenderOptions = {},
): string {
  switch (format) {
    case "terminal":
      return terminalDocument(documentOf(run, shell), style);
    case "markdown":
      return markdownDocument(documentOf(redact(run, sharing), shell));
    case "html":
      return htmlDocument(documentOf(redact(run, sharing), shell));
    case "json":
      return `${JSON.stringify(run, null, 2)}\n`;
  }
}
