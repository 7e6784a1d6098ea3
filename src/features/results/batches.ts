/** Turns files into rows, on several threads where there are enough of them to pay. */
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { Warning } from "../../system/events.ts";
import { matcher } from "./query.ts";
import { FILES_PER_TURN, type Problem, type Source, scan } from "./scan.ts";
import { type Entry, entryOf, shownMeasurements } from "./tables.ts";

export interface Job {
  source: Source;
  gpu: string;
  model: string;
  /** The number of the next batch that no thread has taken. */
  next: Int32Array;
}

export interface Batch {
  index: number;
  files: number;
  entries: Entry[];
  skipped: Problem[];
  warnings: Warning[];
}

/** Starting a thread takes about as long as reading half of this many. */
const FILES_PER_THREAD = 1000;
const MAX_THREADS = 4;
/** Threads run the built file, even when tests run this one from source. */
const WORKER: URL = new URL("../../../dist/features/results/worker.js", import.meta.url);

/** In the order of the files. */
export async function readBatches(task: Omit<Job, "next">, signal?: AbortSignal): Promise<Batch[]> {
  const job = { ...task, next: new Int32Array(new SharedArrayBuffer(4)) };
  const worthIt = Math.floor(job.source.files.length / FILES_PER_THREAD);
  const threads = Math.min(worthIt, availableParallelism(), MAX_THREADS);
  const batches: Batch[] = [];
  const keep = (batch: Batch): void => void batches.push(batch);
  const workers = Array.from({ length: threads - 1 }, () =>
    new Worker(WORKER, { workerData: job, execArgv: [] }).on("message", keep),
  );
  try {
    const exits = workers.map((worker) => once(worker, "exit", { signal }));
    await Promise.all([takeBatches(job, keep, signal), ...exits]);
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
  return batches.sort((a, b) => a.index - b.index);
}

/** Each thread does this until no batch is left. */
export async function takeBatches(
  { source, gpu, model, next }: Job,
  give: (batch: Batch) => void,
  signal?: AbortSignal,
): Promise<void> {
  const wanted = matcher(gpu, model);
  for (;;) {
    const index = Atomics.add(next, 0, 1);
    const files = source.files.slice(index * FILES_PER_TURN, (index + 1) * FILES_PER_TURN);
    if (files.length === 0) return;
    const batch: Batch = { index, files: 0, entries: [], skipped: [], warnings: [] };
    for await (const item of scan({ ...source, files }, { brief: true, signal })) {
      batch.files++;
      const shown = "reason" in item ? item : shownMeasurements(item);
      if (!Array.isArray(shown)) batch.skipped.push(shown);
      else if ("run" in item) {
        for (const one of shown.filter(wanted)) batch.entries.push(entryOf(item, one));
        const damage = item.run.warnings.find(({ id }) => id === "damaged-rows");
        if (damage) batch.warnings.push({ ...damage, message: `${item.file}: ${damage.message}` });
      }
    }
    give(batch);
  }
}
