import { toHalf } from "../gguf/half.ts";

const BLOCK_VALUES = 32;
/** A half-precision scale, then one signed byte for each value. */
const BLOCK_BYTES = 2 + BLOCK_VALUES;

/** Q8_0 rows of `width` values. With `transposed`, each is a column of `values`. */
export function quantiseQ8(values: Float32Array, width: number, transposed: boolean): Uint8Array {
  const rows = values.length / width;
  const rowBlocks = width / BLOCK_VALUES;
  const [rowStep, step] = transposed ? [1, rows] : [width, 1];
  const out = new Uint8Array(rows * rowBlocks * BLOCK_BYTES);
  // Rows change fastest, so that neighbouring columns share their cache lines.
  for (let block = 0; block < rowBlocks; block++) {
    for (let row = 0; row < rows; row++) {
      const from = row * rowStep + block * BLOCK_VALUES * step;
      quantiseBlock(values, from, step, out, (row * rowBlocks + block) * BLOCK_BYTES);
    }
  }
  return out;
}

function quantiseBlock(
  values: Float32Array,
  from: number,
  step: number,
  out: Uint8Array,
  to: number,
): void {
  let largest = 0;
  for (let index = 0; index < BLOCK_VALUES; index++) {
    const size = Math.abs(values[from + index * step] ?? 0);
    if (size > largest) largest = size;
  }
  const scale = toHalf(largest / 127);
  out[to] = scale;
  out[to + 1] = scale >> 8;
  const inverse = largest === 0 ? 0 : 127 / largest;
  for (let index = 0; index < BLOCK_VALUES; index++) {
    // The store truncates and wraps, so adding 256.5 rounds to a two's-complement byte.
    out[to + 2 + index] = (values[from + index * step] ?? 0) * inverse + 256.5;
  }
}
