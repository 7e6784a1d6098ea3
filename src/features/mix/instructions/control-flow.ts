/** The basic blocks and loops of one function. Places are indexes into its instructions. */
import type { Instruction, Range } from "./instruction.ts";

export function basicBlocks(code: readonly Instruction[]): Range[] {
  const targets = new Set(code.map(({ target }) => target));
  const starts = code.flatMap(({ address }, index) =>
    index === 0 || targets.has(address) || code[index - 1]?.kind.class === "branch" ? index : [],
  );
  return starts.map((start, index) => ({ start, end: starts[index + 1] ?? code.length }));
}

/** Each runs from the target of a backward jump to that jump. The shortest comes first. */
export function loopsIn(code: readonly Instruction[]): Range[] {
  const places = new Map(code.map(({ address }, index) => [address, index]));
  const jumps = code.map(({ target }) => (target === null ? undefined : places.get(target)));
  const ends = new Map<number, number>();
  jumps.forEach((start, jump) => {
    if (start !== undefined && start <= jump && leadsTo(start, jump)) ends.set(start, jump + 1);
  });
  return [...ends]
    .map(([start, end]) => ({ start, end }))
    .sort((a, b) => a.end - a.start - (b.end - b.start));

  /** A cold block at a function's end also jumps backward, but nothing there leads to it again. */
  function leadsTo(start: number, jump: number): boolean {
    const seen = new Uint8Array(jump - start + 1);
    const open = [start];
    for (let at = open.pop(); at !== undefined; at = open.pop()) {
      if (at === jump) return true;
      if (at < start || at > jump || seen[at - start]) continue;
      seen[at - start] = 1;
      open.push(jumps[at] ?? -1, code[at]?.continues ? at + 1 : -1);
    }
    return false;
  }
}

/** The heaviest run of at most `length` places in `range`. */
export function hottestRange(weights: readonly number[], range: Range, length: number): Range {
  let [best, gain, bestGain] = [range.start, 0, 0];
  for (let start = range.start + 1; start + length <= range.end; start++) {
    gain += (weights[start + length - 1] ?? 0) - (weights[start - 1] ?? 0);
    if (gain > bestGain) [best, bestGain] = [start, gain];
  }
  return { start: best, end: Math.min(range.end, best + length) };
}
