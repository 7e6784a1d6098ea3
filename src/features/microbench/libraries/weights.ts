/** Has a library quantise the seeded weights, once. Its tables for the iq formats take 20 s to build. */
import type { Observed } from "../../../system/events.ts";
import type { Failure } from "../../../engines/engine.ts";
import { readCached, writeCached } from "../../../system/store/cache.ts";
import { type WorkerHost, withProcess } from "../worker/client.ts";
import { SEED_ELEMENTS, type Setup } from "../worker/protocol.ts";

interface Quantised {
  weights: Setup["weights"];
  failures: Map<string, Failure>;
}

/** Raise it when the seeded weights change. */
const SEED_VERSION = 1;
const MAX_PROCESSES = 6;

export async function quantiseWeights(
  host: WorkerHost,
  setup: Setup,
  formats: readonly string[],
  { processes, onEvent }: Observed & { processes: number },
): Promise<Quantised> {
  // The base library holds the quantisers, so variants share the result, and so do rebuilds of it.
  const library = await host.target.hash(setup.paths.base, undefined, host.signal);
  const keyOf = (format: string): unknown => [library, format, SEED_ELEMENTS, SEED_VERSION];
  const done: Quantised = { weights: {}, failures: new Map() };
  const waiting: string[] = [];
  for (const format of formats) {
    const known = await readCached<string>("kernel-weights", keyOf(format));
    if (known) done.weights[format] = known;
    else waiting.push(format);
  }
  if (waiting.length > 0)
    onEvent?.({ type: "status", message: "Quantising the weights, which are then kept" });
  // The slowest first: iq1_s, then the other iq formats.
  const rank = (format: string): string =>
    format === "iq1_s" ? "" : format.replace(/^(?!iq)/, "~");
  waiting.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const work = (): Promise<void> =>
    withProcess(host, setup, async (process) => {
      for (let format; (format = waiting.shift()); ) {
        const answer = await process.call("quantise", { format });
        if ("failure" in answer) {
          done.failures.set(format, answer.failure);
          continue;
        }
        done.weights[format] = answer.value.weights;
        await writeCached("kernel-weights", keyOf(format), answer.value.weights);
      }
    });
  await Promise.all(Array.from({ length: Math.min(processes, MAX_PROCESSES) }, work));
  return done;
}
