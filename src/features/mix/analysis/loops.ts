/** The hottest loops of a mix, as annotated assembly. */

import { annotate } from "./annotate.ts";
import { basicBlocks, hottestStretch, loopsIn } from "./flow.ts";
import type { Range } from "./instruction.ts";
import type { Basis, Loop, LoopLine, MixRequest } from "./mix.ts";
import type { Routine } from "./routine.ts";
import { Tally } from "./tally.ts";
import type { Workshop } from "./workshop.ts";

const MAX_LINES = 200;
const SEARCHED_FUNCTIONS = 40;

interface Candidate extends Range {
  routine: Routine;
  /** Without the loops inside it. */
  own: Tally;
  rank: number;
}

/** `routines` come with the heaviest first, and `total` is their weight. */
export function hottestLoops(
  workshop: Workshop,
  routines: readonly Routine[],
  { basis, total }: { basis: Basis; total: number },
  { loops = 0, signal }: MixRequest,
): Promise<Loop[]> {
  const chosen = routines
    .slice(0, loops > 0 ? SEARCHED_FUNCTIONS : 0)
    .flatMap((routine) => candidatesIn(routine, basis))
    .filter(({ own }) => own.total > 0)
    .sort((a, b) => b.rank - a.rank)
    .slice(0, loops);
  return Promise.all(
    chosen.map(async ({ routine, own, ...loop }) => {
      const shown = hottestStretch(routine.weights, loop, MAX_LINES);
      const lines = linesOf(routine, shown, total);
      return {
        function: routine.name,
        library: routine.library,
        share: own.total / total,
        ...own.shares(basis !== "sampled"),
        lines: routine.file ? await annotate(workshop, routine.file, lines, signal) : lines,
        omitted: loop.end - loop.start - lines.length,
      };
    }),
  );
}

function candidatesIn(routine: Routine, basis: Basis): Candidate[] {
  const { code, weights } = routine;
  const taken = new Uint8Array(code.length);
  return loopsIn(code).flatMap(({ start, end }) => {
    const own = new Tally();
    let [arithmetic, innermost] = [0, true];
    code.slice(start, end).forEach(({ kind }, index) => {
      if (taken[start + index]) innermost = false;
      else own.add(kind, weights[start + index] ?? 0);
      if (kind.arithmetic) arithmetic++;
    });
    taken.fill(1, start, end);
    if (basis !== "static") return { routine, start, end, own, rank: own.total };
    // Nothing ran, so the likeliest to be hot is an innermost loop with much arithmetic.
    return innermost ? { routine, start, end, own, rank: arithmetic } : [];
  });
}

function linesOf({ code, weights }: Routine, { start, end }: Range, total: number): LoopLine[] {
  const blockShares = new Map<number, number>();
  for (const block of basicBlocks(code)) {
    if (block.end <= start || block.start >= end) continue;
    const weight = weights.slice(block.start, block.end).reduce((sum, one) => sum + one, 0);
    blockShares.set(Math.max(start, block.start), weight / total);
  }
  return code.slice(start, end).map(({ address, text, kind }, index) => ({
    address,
    text,
    class: kind.class,
    blockShare: blockShares.get(start + index) ?? null,
    source: null,
  }));
}
