/** `-o` of a command that measures. */
import { formatOfFile, type ReportFormat } from "../report/formats.ts";
import type { Run } from "../runs/run.ts";
import { type Io, shellFor } from "./io.ts";

/** Refuses a bad file now, before the work. `sources` are the files that the work may read. */
export async function reportWriter(
  io: Io,
  path: string | undefined,
  sources: readonly (string | undefined)[] = [],
): Promise<(run: Run) => Promise<void>> {
  if (path === undefined) return () => Promise.resolve();
  const format = formatOfFile(path, "End it in .html, .md, .json or .txt.");
  const { checkReportFile, saveReportFile } = await import("./report-file.ts");
  for (const source of [null, ...sources.filter((one) => one !== undefined)])
    await checkReportFile(path, source);
  return async (run) => {
    const { renderReport } = await import("../features/report/render.ts");
    await saveReportFile(io, path, renderReport(run, format, { shell: shellFor(io) }));
  };
}

export async function renderRun(run: Run, format: ReportFormat): Promise<string> {
  return (await import("../features/report/render.ts")).renderReport(run, format);
}
