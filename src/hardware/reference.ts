import { WorkError } from "../system/errors.ts";
import type { Target } from "../system/target/target.ts";
import { workerArgv } from "../system/target/worker.ts";
import type { Cpu } from "./hardware.ts";

const WORKER = "hardware/reference-worker.js";
/** Each thread costs some 10 MiB and 15 ms to start. */
const MAX_THREADS = 64;
const TIMEOUT_MS = 120_000;

/** Bytes per second, over all threads. */
export interface ReferenceSample {
  /** Hashed within the cache. */
  compute: number;
  /** Read from RAM. */
  memory: number;
}

/** The machine's own speed just now, from a fresh process that runs no engine. */
export async function sampleReference(
  target: Target,
  { usableThreads }: Cpu,
  signal: AbortSignal | undefined,
): Promise<ReferenceSample> {
  const argv = [...workerArgv(target, WORKER), String(Math.min(usableThreads, MAX_THREADS))];
  const command = { argv, env: { NODE_OPTIONS: undefined } };
  const [outcome] = await target.run([command], { timeoutMs: TIMEOUT_MS, signal });
  if (outcome?.code === 0) return JSON.parse(outcome.stdout) as ReferenceSample;
  const cause = outcome?.startError ?? outcome?.signal ?? outcome?.stderr.trim().slice(-400);
  throw new WorkError(
    "reference-failed",
    `The reference measurement of the machine failed: ${cause}`,
    "It needs 256 MiB of free memory, and 10 MiB more for each thread.",
  );
}
