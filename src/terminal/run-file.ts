/** `-o` of a command that measures. */
import { noFormat, ownFormatOf } from "../report/formats.ts";
import { type Io, shellFor } from "./io.ts";
import type { DocumentOf } from "../report/render.ts";

/** Refuses a bad file now, before the work. `sources` are the files that the work may read. */
export async function reportWriter<Run extends object>(
  io: Io,
  path: string | undefined,
  document: () => Promise<DocumentOf<Run>>,
  sources: readonly (string | undefined)[] = [],
): Promise<(run: Run) => Promise<void>> {
  if (path === undefined) return () => Promise.resolve();
  const format = ownFormatOf(path) ?? noFormat(path, "End it in .html, .md, .json or .txt.");
  const { checkReportFile, saveReportFile } = await import("./report-file.ts");
  for (const source of [null, ...sources.filter((one) => one !== undefined)])
    await checkReportFile(path, source);
  return async (run) => {
    const { renderRun } = await import("../report/render.ts");
    await saveReportFile(
      io,
      path,
      renderRun(run, await document(), format, { shell: shellFor(io) }),
    );
  };
}
