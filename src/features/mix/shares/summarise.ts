/** From weighed functions to a mix. */

import type { Warning } from "../../../system/events.ts";
import { percent } from "../../../system/wording.ts";
import { hottestLoops } from "./loops.ts";
import type { FunctionMix, Mix, MixResult, MixRequest } from "./shares.ts";
import { type WeightedFunction, ClassWeights } from "./class-weights.ts";
import type { ObjdumpContext } from "../binary/find-objdump.ts";

const LISTED_FUNCTIONS = 100;
const TOLERATED_UNKNOWN = 0.005;

export async function summarise(
  context: ObjdumpContext,
  routines: readonly WeightedFunction[],
  facts: Pick<Mix, "basis" | "architecture"> & Partial<Pick<Mix, "coverage" | "sveBits">>,
  request: MixRequest,
): Promise<MixResult> {
  const { basis, architecture, coverage = null, sveBits = null } = facts;
  const counts = basis !== "sampled";
  const heaviest = routines.toSorted((a, b) => b.byClass.total - a.byClass.total);
  const whole = new ClassWeights();
  // A function's clones and cold parts share its name.
  const named = new Map<string, Pick<WeightedFunction, "name" | "library" | "byClass">>();
  for (const { name, library, byClass } of heaviest) {
    const key = `${library}\0${name}`;
    const entry = named.get(key) ?? { name, library, byClass: new ClassWeights() };
    named.set(key, entry);
    entry.byClass.addAll(byClass);
    whole.addAll(byClass);
  }
  const functions = [...named.values()]
    .filter(({ byClass }) => byClass.total > 0)
    .sort((a, b) => b.byClass.total - a.byClass.total)
    .slice(0, LISTED_FUNCTIONS)
    .map(
      ({ name, library, byClass }): FunctionMix => ({
        name,
        library,
        share: byClass.total / whole.total,
        ...byClass.shares(counts),
      }),
    );
  const loops = await hottestLoops(context, heaviest, { basis, total: whole.total }, request);
  const mix = { basis, architecture, ...whole.shares(counts), functions, loops, coverage, sveBits };
  return { mix, warnings: unknownWarnings(mix) };
}

function unknownWarnings({ classes: { unknown = 0 } }: Mix): Warning[] {
  if (unknown <= TOLERATED_UNKNOWN) return [];
  const message = `${percent(unknown)} of the code could not be decoded. It may be data, or newer than this objdump.`;
  return [{ id: "unknown-instructions", message }];
}
