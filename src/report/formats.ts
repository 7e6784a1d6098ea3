import { extname } from "node:path";
import { InputError } from "../system/errors.ts";

export const REPORT_FORMATS = ["terminal", "markdown", "html", "json", "dyno"] as const;
export type ReportFormat = (typeof REPORT_FORMATS)[number];
export type OwnFormat = Exclude<ReportFormat, "dyno">;

const ALIASES: Readonly<Record<string, ReportFormat>> = {
  text: "terminal",
  txt: "terminal",
  md: "markdown",
  htm: "html",
};

/** Takes a format's name, or a file's extension without its dot. */
export function formatNamed(text: string): ReportFormat | undefined {
  const name = text.trim().toLowerCase();
  return REPORT_FORMATS.find((format) => format === name || format === ALIASES[name]);
}

export function formatOfFile(path: string, fix: string): ReportFormat {
  return formatNamed(extname(path).slice(1)) ?? noFormat(path, fix);
}

export function noFormat(path: string, fix: string): never {
  throw new InputError("bad-usage", `The name ${path} does not tell the format.`, fix);
}

/** Of a file that a command writes as it measures. Only `report` writes llama-dyno's format. */
export function ownFormatOf(path: string): OwnFormat | undefined {
  const format = formatNamed(extname(path).slice(1));
  return format === "dyno" ? undefined : format;
}
