/** From weighed functions to a mix. */

import type { Warning } from "../../../system/events.ts";
import { percent } from "../../../system/wording.ts";
import { hottestLoops } from "./loops.ts";
import type { FunctionMix, Mix, MixResult, MixRequest } from "./shares.ts";
import { type WeightedFunction, Tally } from "./tally.ts";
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
  const heaviest = routines.toSorted((a, b) => b.tally.total - a.tally.total);
  const whole = new Tally();
  // A function's clones and cold parts share its name.
  const named = new Map<string, Pick<WeightedFunction, "name" | "library" | "tally">>();
  for (const { name, library, tally } of heaviest) {
    const key = `${library}\0${name}`;
    const entry = named.get(key) ?? { name, library, tally: new Tally() };
    named.set(key, entry);
    entry.tally.addAll(tally);
    whole.addAll(tally);
  }
  const functions = [...named.values()]
    .filter(({ tally }) => tally.total > 0)
    .sort((a, b) => b.tally.total - a.tally.total)
    .slice(0, LISTED_FUNCTIONS)
    .map(
      ({ name, library, tally }): FunctionMix => ({
        name,
        library,
        share: tally.total / whole.total,
        ...tally.shares(counts),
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
