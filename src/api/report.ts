import { InputError } from "../core/errors.ts";
import type { Observed } from "../core/events.ts";
import { resolveModel } from "../model/resolve.ts";
import { findRun, lastTune } from "../runs/find.ts";
import type { Run, UnfinishedTune } from "../runs/run.ts";
import { localTarget } from "../target/local.ts";

/** A stored run by its id or file, `last`, or the last finished tune of a model. */
export async function report(
  name: string,
  observed: Observed = {},
): Promise<Exclude<Run, UnfinishedTune>> {
  const run = await findRun(name).catch(async (error: unknown) => {
    if (!(error instanceof InputError) || error.code === "run-ambiguous") throw error;
    const opened = await resolveModel(name, localTarget, observed).catch((modelError: unknown) => {
      throw /\.gguf$/i.test(name) ? modelError : error;
    });
    return lastTune(opened.model.summary.path);
  });
  if (run.kind !== "tune" || run.status === "done") return run;
  const fix = "Run the same `llamatach tune` again to finish it.";
  throw new InputError("run-has-no-winner", `Run ${run.id} did not finish.`, fix);
}
