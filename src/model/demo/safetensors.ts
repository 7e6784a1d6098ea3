import * as v from "valibot";
import { InputError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import { MIB } from "../../system/units.ts";
import { elementCount } from "../gguf/types.ts";
import { readSafetensorsHeader } from "../safetensors.ts";
import { safeCount } from "../../system/schema.ts";

const VALUE_BYTES = { F32: 4, BF16: 2 } as const;
const PIECE_VALUES: number = 2 ** 20;
const BAND_ROWS = 16;
/** The headers of SmolLM2 and of GPT-2 Medium take about 30 KiB. */
export const MAX_HEADER_BYTES: number = MIB;

const floatEntry = v.object({
  dtype: v.picklist(["F32", "BF16"]),
  shape: v.array(v.pipe(safeCount, v.minValue(1))),
  data_offsets: v.strictTuple([safeCount, safeCount]),
});

export interface FloatTensor {
  /** Outermost first, as in PyTorch. */
  shape: number[];
  /** `count` values from the `start`th on. */
  read(start: number, count: number): Promise<Float32Array>;
}

/** Looks up the tensors of a safetensors file, which are read as 32-bit floats. */
export async function openSafetensors(
  path: string,
  target: Target,
): Promise<(name: string) => FloatTensor> {
  const [{ entries, dataOffset }, [file]] = await Promise.all([
    readSafetensorsHeader(path, target, MAX_HEADER_BYTES, (reason) => damaged(path, reason)),
    target.stat([path]),
  ]);
  return (name) => {
    // A model that was saved with its head has this prefix on all its other tensors.
    const entry = entries[name] ?? entries[`transformer.${name}`];
    if (!v.is(floatEntry, entry)) throw damaged(path, `it has no F32 or BF16 tensor ${name}`);
    const valueBytes = VALUE_BYTES[entry.dtype];
    const [first, end] = entry.data_offsets;
    if (end - first !== elementCount(entry.shape) * valueBytes)
      throw damaged(path, `the size of ${name} is not that of its shape`);
    const endsEarly = (): Error => damaged(path, `it ends inside ${name}`);
    if (dataOffset + end > (file?.sizeBytes ?? 0)) throw endsEarly();
    return {
      shape: entry.shape,
      async read(start, count) {
        const offset = dataOffset + first + start * valueBytes;
        const bytes = await target.read(path, offset, count * valueBytes);
        if (bytes.length < count * valueBytes) throw endsEarly();
        const aligned = bytes.byteOffset % valueBytes === 0 ? bytes : new Uint8Array(bytes);
        return entry.dtype === "F32"
          ? new Float32Array(aligned.buffer, aligned.byteOffset, count)
          : widened(new Uint16Array(aligned.buffer, aligned.byteOffset, count));
      },
    };
  };
}

/** A bfloat16 is the upper half of a 32-bit float. */
function widened(halves: Uint16Array): Float32Array {
  const bits = new Uint32Array(halves.length);
  for (let index = 0; index < bits.length; index++) bits[index] = (halves[index] ?? 0) << 16;
  return new Float32Array(bits.buffer);
}

function damaged(path: string, reason: string): InputError {
  const message = `${path} is a damaged safetensors file: ${reason}.`;
  return new InputError("model-corrupt", message, "Delete it, and it is downloaded again.");
}

/** A whole tensor, a few megabytes at a time. */
export async function* pieces(tensor: FloatTensor): AsyncGenerator<Uint8Array> {
  const count = elementCount(tensor.shape);
  for (let start = 0; start < count; start += PIECE_VALUES) {
    yield bytesOf(await tensor.read(start, Math.min(PIECE_VALUES, count - start)));
  }
}

/** GPT-2 keeps a linear layer as [inputs, outputs]; kernels want a row for each output. */
export async function* transposedPieces(tensor: FloatTensor): AsyncGenerator<Uint8Array> {
  const [rows = 0, columns = 0] = tensor.shape;
  const values = await tensor.read(0, rows * columns);
  const out = new Float32Array(values.length);
  // A band of rows at a time, so that both sides stay in the cache.
  for (let first = 0; first < rows; first += BAND_ROWS) {
    const end = Math.min(rows, first + BAND_ROWS);
    for (let column = 0; column < columns; column++) {
      for (let row = first; row < end; row++) {
        out[column * rows + row] = values[row * columns + column] ?? 0;
      }
    }
  }
  yield bytesOf(out);
}

export function bytesOf(values: Float32Array | Uint32Array): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}
