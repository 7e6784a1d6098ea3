/** Profiles a model's generation, by function and by operation, or says why it could not. */
import { LlamatachError } from "../../../system/errors.ts";
import type { Skipped } from "../kind.ts";
import type { Arm, Method } from "../trials/pairs.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import {
  type Graphs,
  inPhases,
  type Profile,
  recordModel,
  recordOperations,
} from "../../profile/index.ts";
import type { Target } from "../../../system/target/target.ts";
import { loadTimeoutMs } from "../../../measure/pace.ts";
import { noProfile, whyNotProfiled } from "./examination.ts";
import { engineError } from "../../../engines/engine-error.ts";
import { PROMPT_TOKENS } from "./workload.ts";
import type { PhasedRequest } from "../../../measure/phased.ts";

/** A quick model has written its tokens long before that time, so it is sampled more often. */
const SAMPLING = { samples: 500, leastHertz: 997, mostHertz: 9973 } as const;
export function frequencyFor(seconds: number): number {
  const { samples, leastHertz, mostHertz } = SAMPLING;
  return Math.min(mostHertz, Math.max(leastHertz, Math.round(samples / seconds)));
}

function requestOf(
  { launch }: Arm,
  { model, workload, prompts: [prompt] = [], timeoutSeconds }: Method,
  genTokens: number,
): PhasedRequest {
  return {
    launch,
    prompt:
      prompt && workload.text ? { prompt, text: workload.text } : workload.depth + PROMPT_TOKENS,
    genTokens,
    loadTimeoutMs: loadTimeoutMs(model, timeoutSeconds),
  };
}

export async function timeOperations(
  target: Target,
  arm: Arm,
  method: Method,
  hardware: Hardware,
  genTokens: number,
): Promise<{ graphs?: Graphs; skipped: Skipped[] }> {
  const request = requestOf(arm, method, genTokens);
  const job = { engine: arm.engine, model: method.model, hardware, request };
  try {
    return { graphs: (await recordOperations(target, job, method)).graphs, skipped: [] };
  } catch (error) {
    if (!(error instanceof LlamatachError) || method.signal?.aborted) throw error;
    const reason = `The rules that need the time of each operation. ${error.message}`;
    return { skipped: [{ id: "operations", reason }] };
  }
}

export async function recordGeneration(
  target: Target,
  arm: Arm,
  method: Method,
  genTokens: number,
  frequency: number,
): Promise<{ profile: Profile | null; skipped: Skipped[] }> {
  const [{ engine }, { model, signal, onEvent }] = [arm, method];
  if (engine.traits.ownDefaults) {
    const message = `Only llama.cpp is profiled, not ${engine.facts.kind}.`;
    return { profile: null, skipped: [noProfile({ message, fix: "" })] };
  }
  const skipped = await whyNotProfiled(target, { signal });
  if (skipped.length > 0) return { profile: null, skipped };
  const request = requestOf(arm, method, genTokens);
  try {
    const recording = await recordModel(target, engine, model, request, {
      callGraph: "none",
      frequency,
      signal,
      onEvent,
    });
    if ("failure" in recording)
      throw engineError(engine.facts.server ?? engine.facts.id, recording.failure);
    return { profile: inPhases(recording.profile, ["generation"]), skipped };
  } catch (error) {
    if (!(error instanceof LlamatachError) || signal?.aborted) throw error;
    return { profile: null, skipped: [noProfile(error)] };
  }
}
