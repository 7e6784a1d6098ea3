import type { Observed } from "../core/events.ts";
import { Checker, type ResultsCheck } from "../runs/results/check.ts";
import { RESULT_SORTS, type ResultSort } from "../runs/results/choices.ts";
import { matcher, orderOf } from "../runs/results/query.ts";
import { scanFolder, scanStore } from "../runs/results/scan.ts";
import { type Results, shownMeasurements, Tables } from "../runs/results/tables.ts";
import { FORMAT } from "../runs/run.ts";
import { badOption, checkChoice } from "./checks.ts";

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
  const wanted = matcher(gpu, model);
  const tables = new Tables();
  const found: Results = {
    format: FORMAT,
    kind: "results",
    files: 0,
    tables: [],
    skipped: [],
    warnings: [],
  };
  for await (const item of dir === undefined ? scanStore(signal) : scanFolder(dir, signal)) {
    found.files++;
    if ("reason" in item) {
      found.skipped.push(item);
      continue;
    }
    const shown = shownMeasurements(item);
    if (Array.isArray(shown)) {
      for (const measurement of shown.filter(wanted)) tables.add(item, measurement);
      const damage = item.run.warnings.find(({ id }) => id === "damaged-rows");
      if (damage) found.warnings.push({ ...damage, message: `${item.file}: ${damage.message}` });
    } else if (dir !== undefined || shown.reason !== "no-speeds") {
      // The store is meant to hold unfinished runs.
      found.skipped.push(shown);
    }
  }
  return { ...found, tables: tables.sorted(orderOf(sort)) };
}

/** Whether each file below `dir` is fit to publish. */
export async function checkResults(
  dir: string,
  { signal }: Pick<Observed, "signal"> = {},
): Promise<ResultsCheck> {
  checkFolder(dir);
  const checker = new Checker();
  const check: ResultsCheck = { format: FORMAT, kind: "results-check", files: 0, problems: [] };
  for await (const item of scanFolder(dir, signal)) {
    check.files++;
    check.problems.push(...("reason" in item ? [item] : checker.problemsOf(item)));
  }
  return check;
}

/** An unset variable in a script must not pass for the current folder. */
function checkFolder(dir: string | undefined): void {
  if (dir === "") throw badOption("--dir", dir, "a folder that holds result files");
}
