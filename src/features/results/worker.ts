import { parentPort, workerData } from "node:worker_threads";
import { type Job, takeBatches } from "./batches.ts";

await takeBatches(workerData as Job, (batch) => parentPort?.postMessage(batch));
