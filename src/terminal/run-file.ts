/** `-o` of a command that measures. */
import { extname } from "node:path";
import { InputError } from "../system/errors.ts";
import { formatNamed } from "../report/formats.ts";
import { wrap } from "../report/layout.ts";
import type { Run } from "../runs/run.ts";
import { type Io, shellFor } from "./io.ts";

/** Refuses a bad file now, before the work. `sources` are the files that the work may read. */
export async function reportWriter(
  io: Io,
  path: string | undefined,
  sources: readonly (string | undefined)[] = [],
): Promise<(run: Run) => Promise<void>> {
  if (path === undefined) return () => Promise.resolve();
  const format = formatNamed(extname(path).slice(1));
  if (!format) {
    const fix = "End it in .html, .md, .json or .txt.";
    throw new InputError("bad-usage", `The name ${path} does not tell the format.`, fix);
  }
  const { checkReportFile, writeReportFile } = await import("./report-file.ts");
  for (const source of [null, ...sources.filter((one) => one !== undefined)])
    await checkReportFile(path, source);
  return async (run) => {
    const { renderReport } = await import("../features/report/render.ts");
    await writeReportFile(path, renderReport(run, format, { shell: shellFor(io) }));
    io.stderr.write(`${wrap(`Wrote ${path}`).join("\n")}\n`);
  };
}
