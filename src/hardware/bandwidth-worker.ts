/*
 * Reads a buffer on several threads at once, and prints a `WorkerResult`.
 * Its arguments are the number of threads, the blocks for each, and the number of rounds.
 */
import { once } from "node:events";
import { cpus } from "node:os";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import type { WorkerResult } from "./bandwidth.ts";
import {
  BLOCK_BYTES,
  readLoop,
  type SharedMemory,
  STREAM_COUNTS,
  sharedMemory,
} from "./read-loop.ts";

const WINDOW_NS = 25_000_000n;
const PAGE_BYTES = 4096;
const MADV_HUGEPAGE = 14;

interface ThreadTask {
  memory: SharedMemory;
  offset: number;
  blocks: number;
  windows: number;
}

if (isMainThread) await runWorkers(process.argv.slice(2).map(Number));
else runThread(workerData as ThreadTask);

async function runWorkers([threads = 1, blocks = 1, rounds = 1]: number[]): Promise<void> {
  const memory = sharedMemory(threads * blocks * BLOCK_BYTES);
  await askForHugePages(memory);
  const windows = rounds * STREAM_COUNTS.length;
  const workers = Array.from({ length: threads }, (_, index) => {
    const task: ThreadTask = { memory, offset: index * blocks * BLOCK_BYTES, blocks, windows };
    return new Worker(new URL(import.meta.url), { workerData: task });
  });
  const answers = async (): Promise<number[][]> =>
    (await Promise.all(workers.map((worker) => once(worker, "message")))).map(
      ([answer]) => answer as number[],
    );
  await answers();

  const done = answers();
  const [busyBefore, usedBefore, startNs] = [busyMs(), process.cpuUsage(), process.hrtime.bigint()];
  // One clock for all, so that a thread which had to wait for a core reads less.
  for (const worker of workers) worker.postMessage(startNs);
  const counts = await done;
  const elapsedMs = Number(process.hrtime.bigint() - startNs) / 1e6;
  const { user, system } = process.cpuUsage(usedBefore);
  const ownCpus = (user + system) / 1000 / elapsedMs;
  const result: WorkerResult = {
    rates: Array.from({ length: windows }, (_, window) => {
      const read = counts.reduce((sum, one) => sum + (one[window] ?? 0), 0);
      return (read * BLOCK_BYTES * 1e9) / Number(WINDOW_NS);
    }),
    ownCpus,
    otherCpus: Math.max(0, (busyMs() - busyBefore) / elapsedMs - ownCpus),
  };
  process.stdout.write(JSON.stringify(result));
  await Promise.all(workers.map((worker) => worker.terminate()));
}

function runThread({ memory, offset, blocks, windows }: ThreadTask): void {
  // Writing gives each page a frame of its own on this thread's NUMA node, and no two are alike,
  // so nothing can merge them.
  const view = new DataView(memory.buffer, offset, blocks * BLOCK_BYTES);
  for (let at = 0; at < view.byteLength; at += PAGE_BYTES) view.setUint32(at, offset + at + 1);
  const loops = STREAM_COUNTS.map((streams) => readLoop(memory, streams));
  parentPort?.once("message", (startNs: bigint) => {
    const counts = Array<number>(windows).fill(0);
    // Always the block that was read longest ago, whichever loop reads it.
    for (let step = 0, window = 0; window < windows; step++) {
      loops[window % loops.length]?.(offset + (step % blocks) * BLOCK_BYTES);
      const now = Number((process.hrtime.bigint() - startNs) / WINDOW_NS);
      // A block that straddles two windows counts in neither.
      if (now === window) counts[window] = (counts[window] ?? 0) + 1;
      window = now;
    }
    parentPort?.postMessage(counts);
  });
  parentPort?.postMessage([]);
}

/** They spare the misses in the TLB, as they would for a tuned program. Small pages will do too. */
async function askForHugePages({ buffer }: SharedMemory): Promise<void> {
  if (process.platform !== "linux") return;
  try {
    const { default: koffi } = await import("koffi");
    const madvise = koffi.load(null).func("int madvise(void *, size_t, int)");
    madvise(new Uint8Array(buffer), buffer.byteLength, MADV_HUGEPAGE);
  } catch {}
}

function busyMs(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
}
