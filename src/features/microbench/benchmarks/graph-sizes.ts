/** The shapes at which matrices, experts and attention are timed. */
import { elementsOf, type Place } from "../worker/protocol.ts";
import type { Dimensions } from "./dimensions.ts";
import { distinct } from "../../../system/distinct.ts";

/** An `extra` one is timed only when a filter names it. */
export type Sizes = [place: Place, shape: number[], extra?: boolean][];

export const MICRO_BATCH = 512;
const PROMPT_TOKENS = 16;
/** From generation, through the drafts that are checked at once, to a whole micro-batch. */
const TOKENS: readonly number[] = [1, 2, 4, 8, PROMPT_TOKENS, 32, 128, MICRO_BATCH];
/** Qwen3-30B-A3B's: the columns and rows of an expert, how many there are, and how many a token uses. */
const USUAL_EXPERTS: readonly number[] = [2048, 768, 128, 8];
/** Of a larger tensor, only so many experts are held. */
const MAX_EXPERT_ELEMENTS = 2 ** 28;

/** A model's own matrices come from memory, as they do when it runs. */
export function productSizes(
  format: string,
  batched: boolean,
  { matrices, embedding }: Dimensions,
): Sizes {
  const of = (place: Place, matrix: number[], tokens = TOKENS): Sizes =>
    batched
      ? tokens.map((count) => [place, [...matrix, count], count !== PROMPT_TOKENS])
      : [[place, matrix]];
  // The key and the query projections.
  if (!matrices)
    return [
      ...of("cache", [embedding, embedding / 4]),
      ...of("memory", [embedding, embedding], [PROMPT_TOKENS]),
    ];
  const own = matrices.filter(
    (one) => one.format === format.toLowerCase() && (one.inLayer || !batched),
  );
  return smallestFirst(own.map(({ columns, rows }) => [columns, rows])).flatMap((one) =>
    of("memory", one),
  );
}

export function expertSizes(format: string, { matrices }: Dimensions): Sizes {
  const own = matrices?.flatMap(({ format: name, columns, rows, experts }) => {
    if (!experts || name !== format.toLowerCase()) return [];
    const [all, used] = experts;
    const room = Math.max(used, Math.floor(MAX_EXPERT_ELEMENTS / columns / rows));
    return [[columns, rows, Math.min(all, room), used]];
  });
  return smallestFirst(own ?? [[...USUAL_EXPERTS]]).flatMap(
    (shape): Sizes => [
      ["memory", [...shape, 1]],
      ["memory", [...shape, PROMPT_TOKENS], true],
      ["memory", [...shape, MICRO_BATCH], true],
    ],
  );
}

/** Generation early and late in a context, and a prompt. A head is a whole number of blocks. */
export function attentionSizes(
  blockSize: number,
  { attention, context }: Dimensions,
): Sizes | string {
  const fitting = attention.filter((one) =>
    one.slice(0, 2).every((size) => size % blockSize === 0),
  );
  if (fitting.length < attention.length) return "a head is no whole number of its blocks";
  const cells = Math.min(MICRO_BATCH, context);
  return fitting.flatMap(
    (heads): Sizes => [
      ["cache", [...heads, cells, 1]],
      ["memory", [...heads, context, 1]],
      ["cache", [...heads, cells, cells], true],
    ],
  );
}

/** Of the queries, for a prompt. */
export function ropeSizes({ attention }: Dimensions): Sizes {
  return distinct(attention.map(([keySize = 0, , heads = 0]) => [keySize, heads])).flatMap(
    (heads): Sizes => [
      ["cache", [...heads, PROMPT_TOKENS]],
      ["memory", [...heads, MICRO_BATCH]],
    ],
  );
}

function smallestFirst(shapes: readonly number[][]): number[][] {
  return distinct(shapes).sort((a, b) => elementsOf(a) - elementsOf(b));
}
