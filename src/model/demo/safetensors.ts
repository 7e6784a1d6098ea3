import type { Target } from "../../target/target.ts";

const FLOAT_BYTES = 4;

interface Entry {
  dtype: string;
  shape: number[];
  data_offsets: [number, number];
}

export interface FloatTensor {
  /** Outermost first, as in PyTorch. */
  shape: number[];
  /** `count` values from the `start`th on. */
  read(start: number, count: number): Promise<Float32Array>;
}

/** Looks up the 32-bit tensors of a safetensors file whose hash is already checked. */
export async function openSafetensors(
  path: string,
  target: Target,
): Promise<(name: string) => FloatTensor> {
  const headerBytes = Number((await target.read(path, 0, 8)).readBigUInt64LE());
  const header = await target.read(path, 8, headerBytes);
  const entries = JSON.parse(header.toString()) as Record<string, Entry | undefined>;
  return (name) => {
    const entry = entries[name];
    if (entry?.dtype !== "F32") throw new Error(`${path} has no F32 tensor ${name}`);
    const offset = 8 + headerBytes + entry.data_offsets[0];
    return {
      shape: entry.shape,
      async read(start, count) {
        const bytes = await target.read(path, offset + start * FLOAT_BYTES, count * FLOAT_BYTES);
        if (bytes.length < count * FLOAT_BYTES) throw new Error(`${path} ends inside ${name}`);
        const aligned = bytes.byteOffset % FLOAT_BYTES === 0 ? bytes : new Uint8Array(bytes);
        return new Float32Array(aligned.buffer, aligned.byteOffset, count);
      },
    };
  };
}
