/** What every basis gives. */
import type { Observed, Warning } from "../../../system/events.ts";
import {
  type Architecture,
  type ByClass,
  entriesOf,
  extensionOf,
  type InstructionClass,
} from "./classes.ts";

export const BASES = ["static", "sampled", "counted", "emulated"] as const;
export type Basis = (typeof BASES)[number];

export interface Shares {
  /** They sum to 1. */
  classes: ByClass;
  /** The floating-point and vector arithmetic alone, by class. It sums to 1, or is empty. */
  arithmetic: ByClass;
  /** The vector part of `arithmetic`; `null` if the code does no such arithmetic. */
  vectorShare: number | null;
  /** In the file, or executed. `null` when sampled, since samples weigh by time. */
  instructions: number | null;
}

export interface FunctionMix extends Shares {
  /** One with no symbol is named for its place: `libm.so.6+0x4a10`. */
  name: string;
  /** The file's name, without its folder. */
  library: string;
  /** Of the whole mix. */
  share: number;
}

export interface LoopLine {
  address: number;
  text: string;
  class: InstructionClass;
  /** Its block's share of the whole mix, on the first line of each basic block. */
  blockShare: number | null;
  /** Where the source line changes, if there is debug information. */
  source: { file: string; line: number; text: string | null } | null;
}

export interface Loop extends Shares {
  function: string;
  library: string;
  /** Of the whole mix, without the loops inside it. */
  share: number;
  lines: LoopLine[];
  /** Instructions left off `lines`, which keeps the hottest stretch of a long loop. */
  omitted: number;
}

/** Where the sampled time went. The shares sum to 1. */
export interface Coverage {
  /** In the mix. */
  samples: number;
  covered: number;
  waiting: number;
  loading: number;
  /** In other phases or functions than those asked for. */
  unasked: number;
  /** In the kernel, in generated code, in files that are gone, or spread too thinly to read. */
  unread: number;
}

export interface Mix extends Shares {
  basis: Basis;
  architecture: Architecture;
  /** The largest first. Empty when counted. */
  functions: FunctionMix[];
  /** The hottest first. */
  loops: Loop[];
  /** Only when sampled. */
  coverage: Coverage | null;
  /** Only when emulated. */
  sveBits: number | null;
}

export interface Mixed {
  mix: Mix;
  warnings: Warning[];
}

export interface MixRequest extends Observed {
  /**
   * Only these functions. Each is a whole name, a pattern with `*`, or else a part of a name.
   * If none matches, the error's code is `function-not-found`.
   */
  functions?: readonly string[] | undefined;
  /** How many loops to list. Default: 0. */
  loops?: number | undefined;
}

/** The arithmetic by extension, the largest first: `scalar-float`, `sse`, `avx2`, `neon`... */
export function extensionShares({ arithmetic }: Shares): { name: string; share: number }[] {
  const sums = new Map<string, number>();
  for (const [name, share] of entriesOf(arithmetic)) {
    sums.set(extensionOf(name), (sums.get(extensionOf(name)) ?? 0) + share);
  }
  return [...sums].map(([name, share]) => ({ name, share })).sort((a, b) => b.share - a.share);
}
