import { InputError } from "../../system/errors.ts";
import { findBaseline } from "../../runs/baselines.ts";
import { type AnyRun, KINDS, type Run } from "../runs/kind.ts";
import { findOfModel, noRunOf } from "../../runs/of-model.ts";
import { preferred, storedRuns } from "../../runs/find.ts";
import { hashModel, withHash } from "./hash.ts";
import type { TuneOptions } from "../tune/index.ts";

/** The rest are `tune`'s, for a model that has no run yet. */
export interface ReportOptions extends TuneOptions {
  /** `false` refuses such a model. */
  tune?: boolean | undefined;
  /** A bench of the model will not do either. */
  needsTune?: boolean | undefined;
}

/**
 * A run by its id or file, a baseline, another tool's file, or a model's last tune or else its last run. With
 * `null`, the same of all models. The model's SHA-256 is added unless `hash` is `false`.
 */
export async function report(name: string | null, options: ReportOptions = {}): Promise<AnyRun> {
  const run = name === null ? await lastOfAll() : await named(name, options);
  return options.hash === false ? run : withHash(run, options);
}

async function lastOfAll(): Promise<Run> {
  const run = await preferred(storedRuns(KINDS), KINDS);
  if (run) return run;
  throw new InputError(
    "run-not-found",
    "There is no run yet.",
    "Run `llamatach tune MODEL` first.",
  );
}

async function named(name: string, options: ReportOptions): Promise<AnyRun> {
  if (/^hf:|\.gguf$/i.test(name)) return ofModel(name, options);
  return findBaseline(name, KINDS).catch((error: unknown) => {
    if (!(error instanceof InputError) || error.code === "run-ambiguous") throw error;
    return ofModel(name, options, error);
  });
}

/** `asRun` is why `name` is not a run. */
async function ofModel(name: string, options: ReportOptions, asRun?: InputError): Promise<Run> {
  const { run, gone } = await findOfModel(name, KINDS, {
    ...options,
    asRun,
    // A model that is not downloaded yet has no run, and is not worth fetching to learn that.
    download: options.tune !== false,
    hash:
      options.hash === false ? undefined : async (one) => (await hashModel(one, options)).sha256,
  });
  if (gone || options.tune === false) return run ?? Promise.reject(noRunOf(name));
  if (
    run?.status === "done" &&
    (run.kind === "tune" || (run.kind === "bench" && !options.needsTune))
  )
    return run;
  options.onEvent?.({
    type: "status",
    message: "This model has no finished run to show, so it is tuned first.",
  });
  return (await import("../tune/index.ts")).tune(name, options);
}
