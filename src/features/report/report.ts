import { InputError, LlamatachError } from "../../system/errors.ts";
import type { Model } from "../../model/model.ts";
import { resolveModel } from "../../model/resolve.ts";
import { findBaseline } from "../../runs/baselines.ts";
import type { AnyRun } from "../../runs/measurement.ts";
import { looksAlike, runsOfFile } from "../../runs/of-model.ts";
import { storedRuns } from "../../runs/find.ts";
import type { Run } from "../../runs/run.ts";
import { localTarget } from "../../system/target/local.ts";
import { hashModel, withHash } from "./hash.ts";
import type { TuneOptions } from "../tune/options.ts";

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
  const run = await preferred(storedRuns());
  if (run) return run;
  throw new InputError(
    "run-not-found",
    "There is no run yet.",
    "Run `llamatach tune MODEL` first.",
  );
}

async function named(name: string, options: ReportOptions): Promise<AnyRun> {
  if (/^hf:|\.gguf$/i.test(name)) return ofModel(name, options);
  return findBaseline(name).catch((error: unknown) => {
    if (!(error instanceof InputError) || error.code === "run-ambiguous") throw error;
    return ofModel(name, options, error);
  });
}

/** `asRun` is why `name` is not a run. */
async function ofModel(name: string, options: ReportOptions, asRun?: InputError): Promise<Run> {
  // A model that is not downloaded yet has no run, and is not worth fetching to learn that.
  const env = { ...localTarget.env, ...(options.tune === false && { HF_HUB_OFFLINE: "1" }) };
  const opened = await resolveModel(name, { ...localTarget, env }, options).catch(
    (error: unknown) => (error instanceof LlamatachError ? error : Promise.reject(error)),
  );
  if (opened instanceof LlamatachError) {
    const gone = opened.code === "model-not-found";
    const run = gone && (await preferred(runsOfFile(localTarget.resolve(name))));
    if (run) return run;
    if (opened.code === "hub-offline" && options.tune === false) throw noRun(name);
    throw asRun && (gone || asRun.code === "run-unreadable") ? asRun : opened;
  }

  const run = await preferred(currentRuns(opened.model, options));
  if (options.tune === false) return run ?? Promise.reject(noRun(name));
  if (
    run?.status === "done" &&
    (run.kind === "tune" || (run.kind === "bench" && !options.needsTune))
  )
    return run;
  options.onEvent?.({
    type: "status",
    message: "This model has no finished run to show, so it is tuned first.",
  });
  return (await import("../tune/tune.ts")).tune(name, options);
}

/** Leaves out the runs of another model that had the same path. */
async function* currentRuns(model: Model, options: ReportOptions): AsyncGenerator<Run> {
  for await (const run of runsOfFile(model.summary.path)) {
    if (!looksAlike(run.model, model.summary)) continue;
    const recorded = options.hash !== false && run.model.sha256;
    if (!recorded || recorded === (await hashModel(model, options)).sha256) yield run;
  }
}

/** The first finished tune; failing that a bench, then any other finished run, then the rest. */
async function preferred(runs: AsyncIterable<Run>): Promise<Run | undefined> {
  const rank = ({ kind, status }: Run): number =>
    status !== "done" ? 0 : kind === "bench" || kind === "commands" ? 2 : 1;
  let best: Run | undefined;
  for await (const run of runs) {
    if (run.kind === "tune" && run.status === "done") return run;
    if (!best || rank(run) > rank(best)) best = run;
  }
  return best;
}

function noRun(name: string): InputError {
  const fix = "Leave out --no-tune to tune it first, or measure it with `llamatach bench`.";
  return new InputError("run-not-found", `There is no run of ${name} as it is now.`, fix);
}
