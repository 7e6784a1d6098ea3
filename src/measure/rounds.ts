/** Paired rounds: every arm is sampled once a round, so that all of them meet the same conditions. */

import { withoutPause } from "../system/pauses.ts";

export interface Round<Arm> {
  /** From 0. */
  index: number;
  /** The arms that are still active, in this round's order. */
  order: Arm[];
  /** For this round and the rest, at the pace so far; `null` in the first. */
  secondsLeft: number | null;
}

export interface RoundPlan<Arm> {
  arms: readonly Arm[];
  rounds: number;
  /** An arm that has failed is left out, and the rounds end when none is left. */
  isActive?: (arm: Arm) => boolean;
  /** `repeat` measures the same round again, and `stop` ends the rounds without counting it. */
  measure: (round: Round<Arm>) => Promise<"repeat" | "stop" | void>;
  /**
   * Called before a round, and gives a way back to that state: a round with a pause in it is undone
   * and measured again. Missing where `measure` sees to pauses itself.
   */
  checkpoint?: () => () => void;
  /** Called with the number of rounds done. */
  after?: (done: number) => Promise<"stop" | void>;
}

/** Rounds alternate direction (AB, BA, AB...), so steady drift cancels. Gives how many were done. */
export async function runRounds<Arm>(plan: RoundPlan<Arm>): Promise<number> {
  const { arms, rounds, isActive = () => true } = plan;
  const startedMs = performance.now();
  let index = 0;
  while (index < rounds && arms.some(isActive)) {
    const order = (index % 2 === 0 ? arms : arms.toReversed()).filter(isActive);
    const seconds = (performance.now() - startedMs) / 1000;
    const secondsLeft = index === 0 ? null : (seconds / index) * (rounds - index);
    const measure = (): ReturnType<typeof plan.measure> =>
      plan.measure({ index, order: [...order], secondsLeft });
    const undo = plan.checkpoint?.();
    const next = await (undo ? withoutPause(measure, { onPause: undo }) : measure());
    if (next === "stop") break;
    if (next === "repeat") continue;
    index++;
    if ((await plan.after?.(index)) === "stop") break;
  }
  return index;
}

/** A `checkpoint` for arms that keep their results in these fields, as lists or as plain values. */
export function checkpointOf<Arm extends object>(
  arms: readonly Arm[],
  fields: readonly (keyof Arm)[],
): () => () => void {
  const copy = <T>(value: T): T => (Array.isArray(value) ? ([...value] as T) : value);
  return () => {
    const saved = arms.flatMap((arm) =>
      fields.map((field) => [arm, field, copy(arm[field])] as const),
    );
    return () => {
      for (const [arm, field, value] of saved) arm[field] = copy(value);
    };
  };
}
