/*
 * Times fixed work on as many threads as its argument says, and prints the bytes per second.
 * The work is OpenSSL's and the C library's, so neither an engine nor the JIT has a part in it.
 * Saved baselines hold these figures: one whose work changes needs a new name.
 */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { KIB, MIB } from "../system/units.ts";

const WINDOW_MS = 100;
/** In all. It is more than most processors' caches hold. */
const SCANNED_BYTES: number = 256 * MIB;
const SLICE_BYTES: number = MIB;
const HASHED_BYTES: number = 64 * KIB;

if (isMainThread) await runWorkers(Number(process.argv[2]));
else runThread(workerData as number);

async function runWorkers(threads: number): Promise<void> {
  const slices = Math.ceil(SCANNED_BYTES / SLICE_BYTES / threads);
  const workers = Array.from(
    { length: threads },
    () => new Worker(new URL(import.meta.url), { workerData: slices }),
  );
  const answers = (): Promise<unknown[][]> =>
    Promise.all(workers.map((worker) => once(worker, "message")));
  await answers();
  const rates: Record<string, number> = {};
  for (const name of ["compute", "memory"]) {
    const done = answers();
    // One deadline for all, so that a thread which had to wait for a core does less.
    const startNs = process.hrtime.bigint();
    for (const worker of workers) worker.postMessage([name, startNs + BigInt(WINDOW_MS * 1e6)]);
    const bytes = (await done).reduce((sum, [one]) => sum + Number(one), 0);
    rates[name] = bytes / (Number(process.hrtime.bigint() - startNs) / 1e9);
  }
  process.stdout.write(JSON.stringify(rates));
  await Promise.all(workers.map((worker) => worker.terminate()));
}

function runThread(slices: number): void {
  const memory = Buffer.alloc(slices * SLICE_BYTES, 1);
  const hash = createHash("sha512");
  const compute = (): number => {
    hash.update(memory.subarray(0, HASHED_BYTES));
    return HASHED_BYTES;
  };
  const scan = (step: number): number => {
    const start = (step % slices) * SLICE_BYTES;
    return memory.subarray(start, start + SLICE_BYTES).includes(0) ? 0 : SLICE_BYTES;
  };
  parentPort?.on("message", ([name, deadlineNs]: [string, bigint]) => {
    const work = name === "compute" ? compute : scan;
    let [bytes, step] = [0, 0];
    do bytes += work(step++);
    while (process.hrtime.bigint() < deadlineNs);
    parentPort?.postMessage(bytes);
  });
  parentPort?.postMessage(0);
}
