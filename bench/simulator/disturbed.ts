/** A simulated tune of a planted 1.3x, with one kill or one pause at a random moment. */
import { EngineLog } from "../../src/engines/engine-log.ts";
import { type Outcome, search } from "../../src/features/tune/search/search.ts";
import type { Model } from "../../src/model/model.ts";
import { seededRandom } from "../../src/system/random.ts";
import { FLAT, PLANTS, type Plant, plantedPhysics } from "./planted.ts";
import { simulate } from "./simulation.ts";
import type { Failure } from "../../src/engines/engine.ts";

const GAIN = 1.3;
const PAUSE_SECONDS = 10;

export const KILLED: Failure = new EngineLog().explain({
  code: null,
  signal: "SIGKILL",
  startError: null,
}).failure;

/** Even seeds kill the engine, and odd ones pause the machine. `struck` says that it happened. */
export async function disturbedTune(
  model: Model,
  seed: number,
): Promise<Outcome & { struck: boolean }> {
  const physics = plantedPhysics(PLANTS[seed % PLANTS.length] as Plant, GAIN);
  let calls = 0;
  const count = (): null => {
    calls++;
    return null;
  };
  const clean = simulate(FLAT, model, { seed, physics, fault: count });
  await search(clean.problem, clean.control);
  const moment = seededRandom(seed)();
  const kills = seed % 2 === 0;
  let callsLeft = kills ? Math.floor(moment * calls) : Infinity;
  const fault = (): Failure | null => (callsLeft-- === 0 ? KILLED : null);
  const { problem, control, machine } = simulate(FLAT, model, { seed, physics, fault });
  if (!kills) machine.pause = { atSeconds: moment * clean.machine.seconds, seconds: PAUSE_SECONDS };
  const outcome = await search(problem, control);
  return { ...outcome, struck: kills ? callsLeft < 0 : machine.pause === null };
}
