import { InputError } from "../core/errors.ts";
import type { Warning } from "../core/events.ts";
import type { Workload } from "../engines/engine.ts";
import { locateEngines } from "../engines/locate.ts";
import type { Settings } from "../engines/settings.ts";
import type { Model } from "../model/model.ts";
import { resolveModel } from "../model/resolve.ts";
import { findRun } from "../runs/find.ts";
import type { Run } from "../runs/run.ts";
import type { Target } from "../target/target.ts";
import { type AskedSettings, checkSettings, mergeSettings } from "./asked-settings.ts";
import { checkRpc, checkSeconds } from "./checks.ts";
import type { MeasuringOptions } from "./options.ts";
import { refuseRpcOnEmbedded } from "./survey.ts";

export interface SetupOptions extends MeasuringOptions {
  settings?: AskedSettings | undefined;
  /** A stored run whose winner gives the model, engine, settings and workload not given here. */
  from?: string | undefined;
}

/** One setting to run, checked as far as it can be without starting an engine. */
export interface Setup {
  model: Model;
  engineIds: string[];
  rpc: string[];
  wanted: AskedSettings;
  /** That of the run replayed. */
  workload: Workload | null;
  warnings: Warning[];
}

export async function readSetup(
  target: Target,
  modelName: string | null,
  options: SetupOptions,
): Promise<Setup> {
  const { settings: asked = {}, engines = [] } = options;
  checkRpc(options.rpc);
  checkSeconds("--timeout", options.timeoutSeconds);
  const run = options.from === undefined ? null : await findRun(options.from);
  const replayed = run && winnerOf(run);
  const ownEngine = replayed && engines.length === 0;
  const engineIds = await locateEngines(target, ownEngine ? [replayed.engine] : engines);
  const rpc = [...(options.rpc ?? (ownEngine ? run.rpc : []))];
  refuseRpcOnEmbedded(engineIds, rpc);
  checkSettings(asked, engineIds);

  const name = modelName ?? run?.model.path;
  if (name === undefined) {
    const fix = "Name a GGUF file, or `demo`, or replay a run with --from RUN.";
    throw new InputError("model-not-found", "No model was given.", fix);
  }
  const { model, warnings } = await resolveModel(name, target, options);
  if (
    run &&
    (run.model.sizeBytes !== model.summary.sizeBytes || run.model.quant !== model.summary.quant)
  ) {
    const message = `Run ${run.id} measured another model, ${run.model.name} ${run.model.quant}.`;
    warnings.push({ id: "other-model", message });
  }
  if (run?.kind === "tune" && run.command) {
    const message = `Run ${run.id} tuned a command. Only its tuned settings are replayed, without its wrapper and its other flags.`;
    warnings.push({ id: "command-left-out", message });
  }
  const wanted = mergeSettings(asked, replayed?.settings ?? null, model);
  return { model, engineIds, rpc, wanted, workload: replayed?.workload ?? null, warnings };
}

function winnerOf(run: Run): { engine: string; settings: Settings; workload: Workload } {
  if (run.kind === "tune" && run.status === "done")
    return { ...run.winner, workload: run.workload };
  if (run.kind === "bench") {
    const ratio = (result: (typeof run.results)[number]): number => result.comparison?.ratio ?? 1;
    const [best] = run.results.filter(({ pp }) => pp).sort((a, b) => ratio(b) - ratio(a));
    if (best) return { ...best, workload: run.workload };
  }
  const fix =
    run.kind === "tune"
      ? "Run the same `llamatach tune` again to finish it."
      : "Give a run of `tune` or `bench`.";
  throw new InputError("run-has-no-winner", `Run ${run.id} has no winner to replay.`, fix);
}
