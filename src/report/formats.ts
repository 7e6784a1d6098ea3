export const REPORT_FORMATS = ["terminal", "markdown", "html", "json", "dyno"] as const;
export type ReportFormat = (typeof REPORT_FORMATS)[number];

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
