import type { Model } from "../model/model.ts";
import type { Target } from "../system/target/target.ts";
import type { Failure } from "./engine.ts";
import { WorkerClient } from "./embedded/worker-client.ts";

const TIMEOUT_MS = 120_000;

/** Reads only the model's vocabulary, so it takes seconds whatever the model's size. */
export async function tokenize(
  target: Target,
  model: Model,
  text: string,
  signal?: AbortSignal,
): Promise<{ tokens: number[] } | { failure: Failure }> {
  const worker = new WorkerClient(target);
  const answer = await worker
    .call("tokenize", { path: model.summary.path, text }, { timeoutMs: TIMEOUT_MS, signal })
    .finally(() => worker.stop());
  return "failure" in answer ? answer : answer.value;
}
