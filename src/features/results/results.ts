import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { readBatches } from "./batches.ts";
import { Checker, type ResultsCheck } from "./check.ts";
import { RESULT_SORTS, type ResultSort } from "./choices.ts";
import { orderOf } from "./query.ts";
import { folderSource, scan, storeSource } from "./scan.ts";
import { type Results, tablesOf } from "./tables.ts";
import { FORMAT } from "../../runs/run.ts";
import { badOption, checkChoice } from "../../system/checks.ts";

export interface ResultsOptions extends Pick<Observed, "signal"> {
  /** Words of the GPU's name. `cpu` finds the rows that used none. */
  gpu?: string | undefined;
  /** Words of the model's name, file name or quantisation. */
  model?: string | undefined;
  /** A folder of result files, at any depth. Default: the stored runs. */
  dir?: string | undefined;
  /** Default: `tg`. */
  sort?: ResultSort | undefined;
}

/** The speeds in many files, in one table for each workload. A bad file is listed in `skipped`. */
export async function results(options: ResultsOptions = {}): Promise<Results> {
  const { gpu = "", model = "", dir, sort = "tg", signal } = options;
  checkChoice("--sort", sort, RESULT_SORTS);
  checkFolder(dir);
  const source = await (dir === undefined ? storeSource() : folderSource(dir, signal));
  const batches = await readBatches({ source, gpu, model }, signal);
  const entries = batches.flatMap((batch) => batch.entries);
  const skipped = [...source.closed, ...batches.flatMap((batch) => batch.skipped)];
  return {
    format: FORMAT,
    kind: "results",
    files: batches.reduce((sum, { files }) => sum + files, 0),
    tables: tablesOf(entries, orderOf(sort)),
    // The store is meant to hold unfinished runs.
    skipped: skipped.filter(({ reason }) => dir !== undefined || reason !== "no-speeds"),
    warnings: batches.flatMap((batch) => batch.warnings),
  };
}

/** Whether each file below `dir` is fit to publish. */
export async function checkResults(
  dir: string,
  { signal }: Pick<Observed, "signal"> = {},
): Promise<ResultsCheck> {
  checkFolder(dir);
  const checker = new Checker();
  const source = await folderSource(dir, signal);
  const problems = [...source.closed];
  let files = problems.length;
  for await (const item of scan(source, { brief: false, signal })) {
    files++;
    problems.push(...("reason" in item ? [item] : checker.problemsOf(item)));
  }
  if (files === 0)
    throw new InputError(
      "no-results",
      `There is no result file in ${dir}.`,
      "Give --dir the checkout of a results repository.",
    );
  return { format: FORMAT, kind: "results-check", files, problems };
}

/** An unset variable in a script must not pass for the current folder. */
function checkFolder(dir: string | undefined): void {
  if (dir === "") throw badOption("--dir", dir, "a folder that holds result files");
}
