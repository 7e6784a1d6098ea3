/** What a kernel's result is compared with. These run in doubles, and are never timed. */
import { SEED_ELEMENTS, type CheckResult } from "./protocol.ts";

/** The round-trip error of each format on normal weights in llama.cpp v0.4.0. */
const USUAL_ERRORS: Readonly<Record<string, number>> = {
  f32: 0,
  f16: 0.00021,
  bf16: 0.0017,
  q4_0: 0.086,
  q4_1: 0.078,
  q5_0: 0.043,
  q5_1: 0.038,
  q8_0: 0.0054,
  q8_1: 0.0054,
  q2_K: 0.3,
  q3_K: 0.15,
  q4_K: 0.071,
  q5_K: 0.036,
  q6_K: 0.018,
  q8_K: 0.007,
  iq1_s: 0.49,
  iq1_m: 0.45,
  iq2_xxs: 0.34,
  iq2_xs: 0.3,
  iq2_s: 0.25,
  iq3_xxs: 0.21,
  iq3_s: 0.17,
  iq4_nl: 0.086,
  iq4_xs: 0.077,
  mxfp4: 0.11,
  nvfp4: 0.1,
};
const ERROR_ALLOWANCE = 1.3;
/** For the other formats, of which the ternary ones lose most: 0.80. Zeros would lose 1. */
const MAX_ERROR = 0.9;
/** Rounding the activations to 8 bits moves a sum by 0.7% of its usual size, as one deviation. */
const SUM_TOLERANCE = 0.05;
/** ggml approximates `exp`. */
const FLOAT_TOLERANCE = 1e-3;
export const RMS_EPSILON = 1e-5;

export function roundTrip(format: string, original: Float32Array, back: Float32Array): CheckResult {
  const error = relativeError(original, back);
  const usual = USUAL_ERRORS[format];
  const limit = usual === undefined ? MAX_ERROR : usual * ERROR_ALLOWANCE;
  if (error <= limit) return { error };
  return {
    wrong: `the round trip loses ${percent(error)}, and ${format} should lose at most ${percent(limit)}`,
  };
}

/** The root of the squared error, as a share of the root of the squares. */
function relativeError(wanted: ArrayLike<number>, got: ArrayLike<number>): number {
  let [lost, whole] = [0, 0];
  for (let index = 0; index < wanted.length; index++) {
    const value = wanted[index] ?? NaN;
    lost += ((got[index] ?? NaN) - value) ** 2;
    whole += value ** 2;
  }
  return Math.sqrt(lost / whole);
}

/** A place in a seed that repeats without end. */
export type Span = [seed: Float32Array, start: number];

/** Why `got` is not the dot product of the two spans, or `null` if it is. */
export function dotMismatch(
  got: number,
  [a, atA]: Span,
  [b, atB]: Span,
  length: number,
): string | null {
  let [sum, squares] = [0, 0];
  for (let index = 0; index < length; index++) {
    const term =
      (a[(atA + index) % SEED_ELEMENTS] ?? NaN) * (b[(atB + index) % SEED_ELEMENTS] ?? NaN);
    sum += term;
    squares += term ** 2;
  }
  if (Math.abs(got - sum) <= SUM_TOLERANCE * Math.sqrt(squares)) return null;
  return `a sum is ${got.toPrecision(4)}, and should be ${sum.toPrecision(4)}`;
}

const ROW_REFERENCES = {
  softmax(row: number[]): number[] {
    const total = row.reduce((sum, value) => sum + Math.exp(value), 0);
    return row.map((value) => Math.exp(value) / total);
  },
  rms_norm(row: number[]): number[] {
    const mean = row.reduce((sum, value) => sum + value ** 2, 0) / row.length;
    return row.map((value) => value / Math.sqrt(mean + RMS_EPSILON));
  },
  silu: (row: number[]): number[] => row.map((value) => value / (1 + Math.exp(-value))),
} as const;
export type Elementwise = keyof typeof ROW_REFERENCES;

export function rowMismatch(
  operation: Elementwise,
  row: Float32Array,
  got: Float32Array,
): string | null {
  const error = relativeError(ROW_REFERENCES[operation]([...row]), got);
  return error <= FLOAT_TOLERANCE ? null : `a row is off by ${percent(error)}`;
}

function percent(share: number): string {
  return `${(100 * share).toPrecision(3)}%`;
}
