/** Runs one request with native/operations.c preloaded into the engine. */
import { join } from "node:path";
import { engineError } from "../../../engines/engine-error.ts";
import type { Engine } from "../../../engines/engine.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import {
  type PhasedRequest,
  type PhasedResult,
  type PhaseWatcher,
  runInPhases,
} from "../../../measure/phased.ts";
import type { Model } from "../../../model/model.ts";
import { findCompiler } from "../../../system/compiler.ts";
import { InputError, WorkError } from "../../../system/errors.ts";
import type { Observed } from "../../../system/events.ts";
import type { Target } from "../../../system/target/target.ts";
import { measureLimits } from "./limits.ts";
import { compileNative, type Workplace } from "./native.ts";
import type { Graphs, OperationPhase } from "./schema.ts";
import { tally, type TimedPhase } from "./tally.ts";
import { type Graph, readTrace } from "./trace.ts";
import { withScratch } from "../../../system/target/scratch.ts";

export interface OperationsJob {
  engine: Engine;
  model: Model;
  hardware: Hardware;
  request: PhasedRequest;
}

const SAMPLE_INSTEAD = "`llamatach profile MODEL` samples its functions instead.";

/** It is not stored, and takes no lock. */
export async function recordOperations(
  target: Target,
  job: OperationsJob,
  observed: Observed,
): Promise<PhasedResult & { graphs: Graphs }> {
  const { engine, hardware } = job;
  if (target.platform !== "linux" || engine.traits.ownDefaults) {
    const message = "Operations are timed only in llama.cpp and the embedded engine, on Linux.";
    throw new InputError("operations-unsupported", message, SAMPLE_INSTEAD);
  }
  const compiler = await findCompiler(target, null, observed.signal).catch((error: unknown) => {
    if (!(error instanceof WorkError)) throw error;
    const message = `Operations are timed by a small library, which is compiled here. ${error.message}`;
    throw new WorkError(error.code, message, `${error.fix} ${SAMPLE_INSTEAD}`);
  });
  return withScratch(target, async (folder) => {
    const place = { target, compiler, folder, signal: observed.signal };
    const { result, phases } = await runTraced(place, job, observed);
    const graphs = tally(phases);
    if (graphs.phases.length === 0) throw untimed(engine, folder);
    observed.onEvent?.({ type: "status", message: "Measuring the machine's limits" });
    const limits = await measureLimits(place, graphs, hardware, engine.facts);
    return { ...result, graphs: { ...graphs, limits } };
  });
}

async function runTraced(
  place: Workplace,
  { engine, model, request }: OperationsJob,
  { signal, onEvent }: Observed,
): Promise<{ result: PhasedResult; phases: TimedPhase[] }> {
  const { target, folder } = place;
  if (/[\s:]/.test(folder)) throw untimed(engine, folder);
  const shim = await compileNative(place, "operations", ["-shared", "-fPIC", "-ldl"]);
  const path = join(folder, "trace");
  const written = async (): Promise<number> => (await target.stat([path]))[0]?.sizeBytes ?? 0;
  const spans: { phase: OperationPhase; seconds: number; from: number; to: number }[] = [];
  let from = 0;
  const watcher: PhaseWatcher = {
    spawn: (command) => {
      const others = command.env?.LD_PRELOAD ?? target.env.LD_PRELOAD;
      const LD_PRELOAD = others ? `${shim}:${others}` : shim;
      const env = {
        ...command.env,
        LD_PRELOAD,
        LLAMATACH_OPERATIONS: path,
        LLAMATACH_OPERATIONS_SKIP_FIRST: engine.serving ? "1" : undefined,
      };
      return target.spawn({ ...command, env });
    },
    before: async (phase) => {
      onEvent?.({ type: "status", message: `Timing the operations of the ${phase}` });
      from = await written();
    },
    after: async (phase, seconds) => void spans.push({ phase, seconds, from, to: await written() }),
  };
  onEvent?.({ type: "status", message: `Loading ${model.summary.name}` });
  const result = await runInPhases({ target, engine, model, request, watcher, signal });
  if ("failure" in result)
    throw engineError(engine.facts.server ?? engine.facts.id, result.failure);
  const all = ((await written()) > 0 && (await readTrace(target.stream(path)))) || [];
  const phases = spans.map(({ phase, seconds, from: start, to }) => {
    const { promptTokens, promptRepeats = 1, genTokens } = result;
    const tokens = Math.max(1, phase === "prompt" ? promptTokens * promptRepeats : genTokens);
    const graphs = engine.serving
      ? all.filter(({ endBytes }) => endBytes > start && endBytes <= to)
      : benchGraphs(all, phase, tokens);
    return { phase, tokens, seconds, graphs };
  });
  return { result, phases };
}

/** llama-bench does not wait between its tests. Each ends with its timed run, and generation warms up on one token. */
function benchGraphs(all: readonly Graph[], phase: OperationPhase, tokens: number): Graph[] {
  if (phase === "generation") return all.slice(-tokens);
  const own: Graph[] = [];
  let [at, left] = [all.findIndex((graph) => graph.tokens === 1), tokens];
  for (let graph; left > 0 && (graph = all[--at]); left -= graph.tokens) own.unshift(graph);
  return own;
}

function untimed({ facts }: Engine, folder: string): WorkError {
  return new WorkError(
    "no-operations",
    `No operation of ${facts.id} could be timed. Its ggml is static, or unlike llama.cpp's since 2025, or no library can be preloaded from ${folder}.`,
    `Build it with -DBUILD_SHARED_LIBS=ON, or set TMPDIR to a folder that allows programs and has no space in its path. ${SAMPLE_INSTEAD}`,
  );
}
