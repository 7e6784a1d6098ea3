/** A round starts a process for each library, and takes one sample of every benchmark. */
import type { Failure } from "../../../engines/engine.ts";
import { roundOrder } from "../../../measure/stats/interleave.ts";
import type { Tally } from "./benchmark.ts";
import { KernelProcess, type Reach } from "./client.ts";
import type { Library } from "./libraries.ts";
import { figureName } from "./names.ts";
import type { Setup } from "./protocol.ts";

export interface Rig {
  reach: Reach;
  setups: ReadonlyMap<Library, Setup>;
  /** How many libraries' processes the memory holds at once. */
  together: number;
  onSample?: ((tally: Tally) => void) | undefined;
}

/** The libraries take turns on each benchmark, so that the samples of a pair are moments apart. */
export async function measureRound(
  rig: Rig,
  tallies: readonly Tally[],
  round: number,
): Promise<void> {
  const libraries = roundOrder([...rig.setups], round);
  const names = [...new Set(tallies.map(({ task }) => figureName(task)))];
  for (let start = 0; start < libraries.length; start += rig.together) {
    const turns = libraries.slice(start, start + rig.together).map(([library, setup]) => {
      const own = tallies.filter((tally) => tally.library === library);
      const byName = new Map(own.map((tally) => [figureName(tally.task), tally]));
      return { byName, process: new KernelProcess(rig.reach, setup) };
    });
    try {
      for (const name of names) {
        for (const { byName, process } of turns) {
          const tally = byName.get(name);
          if (!tally) continue;
          if (!tally.failure) await sample(process, tally);
          rig.onSample?.(tally);
        }
      }
    } finally {
      await Promise.all(turns.map(({ process }) => process.stop()));
    }
  }
}

export function fail(tally: Tally, { kind, message }: Failure): void {
  tally.failure = { cause: kind, message };
}

async function sample(process: KernelProcess, tally: Tally): Promise<void> {
  const { task } = tally;
  if (tally.error === undefined) {
    const checked = await process.call("check", { task });
    if ("failure" in checked) return fail(tally, checked.failure);
    if ("wrong" in checked.value) {
      tally.failure = {
        cause: "wrong-result",
        message: `Its result is wrong: ${checked.value.wrong}.`,
      };
      // It may have written where it should not.
      return process.stop();
    }
    tally.error = checked.value.error;
  }
  const timed = await process.call("time", { task });
  if ("failure" in timed) return fail(tally, timed.failure);
  tally.samples.push(timed.value);
}
