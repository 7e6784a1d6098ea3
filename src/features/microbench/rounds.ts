/** Takes the samples of a `microbench`, and more of those that look like a loss. */
import type { Observed, ProgressEvent } from "../../system/events.ts";
import { MIB } from "../../system/units.ts";
import { cpuCacheBytes } from "../../hardware/cpu-cache.ts";
import type { Hardware } from "../../hardware/hardware.ts";
import type { Tally } from "./kernels/benchmark.ts";
import type { Reach } from "./kernels/client.ts";
import type { Library } from "./kernels/libraries.ts";
import { figureName, isRowOf } from "./kernels/names.ts";
import type { Setup } from "./kernels/protocol.ts";
import { fail, measureRound, type Rig } from "./kernels/rounds.ts";
import { quantiseWeights } from "./kernels/weights.ts";
import type { Plan } from "./plan.ts";
import type { Referee } from "../../runs/gate/regression-gate.ts";

export interface SampleEvent {
  type: "sample";
  /** The benchmark that was just timed. */
  name: string;
  /** From 1. */
  round: number;
  rounds: number;
  /** Only suspects are being measured. */
  again: boolean;
  /** The share of all these rounds that is done. */
  done: number;
}

export type MicrobenchEvent = ProgressEvent | SampleEvent;

/** Twice the caches, within these bounds. Every sample fills this much memory first. */
export const BEYOND_CACHE_BYTES = { least: 64 * MIB, most: 256 * MIB } as const;
/** What one process may need, apart from that. */
const PROCESS_BYTES: number = 512 * MIB;

export class Rounds {
  readonly tallies: Tally[];
  readonly rig: Rig;
  readonly cacheBytes: number | null;
  readonly #observed: Observed<MicrobenchEvent>;

  /** Has each library quantise the weights that its benchmarks need. */
  static async prepare(
    reach: Reach,
    { lanes }: Plan,
    { cpu, memory }: Hardware,
    options: Observed<MicrobenchEvent> & { threads: number },
  ): Promise<Rounds> {
    const cacheBytes = await cpuCacheBytes(reach.target, reach.signal);
    const { least, most } = BEYOND_CACHE_BYTES;
    const beyondCacheBytes = Math.min(most, Math.max(least, 2 * (cacheBytes ?? most)));
    const [setups, tallies] = [new Map<Library, Setup>(), [] as Tally[]];
    for (const { library, entries } of lanes) {
      const tasks = entries.flatMap(({ cases }) => cases);
      const formats = (library.facts?.formats ?? []).filter(
        ({ name, quantised }) =>
          quantised &&
          tasks.some(({ format, operation }) => format === name && operation !== "quantise"),
      );
      const setup = {
        paths: library.paths,
        weights: {},
        threads: options.threads,
        beyondCacheBytes,
      };
      const { weights, failures } = await quantiseWeights(
        reach,
        setup,
        formats.map(({ name }) => name),
        {
          ...options,
          processes: cpu.usableThreads,
        },
      );
      setups.set(library, { ...setup, weights });
      for (const task of tasks) {
        const tally: Tally = { task, library, samples: [], remeasured: 0 };
        const failure = task.operation !== "quantise" && failures.get(task.format);
        if (failure) fail(tally, failure);
        tallies.push(tally);
      }
    }
    const room = memory.availableBytes ?? memory.totalBytes / 2;
    const together = Math.max(1, Math.floor(room / (PROCESS_BYTES + 2 * beyondCacheBytes)));
    return new Rounds({ reach, setups, together }, tallies, cacheBytes, options);
  }

  private constructor(
    rig: Rig,
    tallies: Tally[],
    cacheBytes: number | null,
    observed: Observed<MicrobenchEvent>,
  ) {
    [this.rig, this.tallies, this.cacheBytes, this.#observed] = [
      rig,
      tallies,
      cacheBytes,
      observed,
    ];
  }

  /** `suspects` gives the rows that show a loss in the samples so far. */
  async measure(
    runs: number,
    referee: Referee,
    { cpu }: Hardware,
    suspects: () => string[],
  ): Promise<void> {
    const { target } = this.rig.reach;
    const take = async (tallies: Tally[], before: number): Promise<void> => {
      let done = 0;
      for (let round = 1; round <= runs; round++) {
        const onSample = ({ task }: Tally): void => {
          const progress = {
            round,
            rounds: runs,
            again: before > 0,
            done: ++done / (runs * tallies.length),
          };
          this.#observed.onEvent?.({ type: "sample", name: figureName(task), ...progress });
        };
        await measureRound({ ...this.rig, onSample }, tallies, before + round - 1);
        await referee.afterRound(
          target,
          cpu,
          { done: before + round, rounds: before + runs },
          this.#observed,
        );
      }
    };
    await take(this.tallies, 0);
    const rows = suspects();
    const again = this.tallies.filter(({ task }) => rows.some((row) => isRowOf(row, task)));
    if (again.length === 0) return;
    await take(again, runs);
    for (const tally of again) tally.remeasured = runs;
  }
}
