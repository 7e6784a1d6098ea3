import { MIB } from "../../system/units.ts";
import { type Random, seededRandom } from "../../system/random.ts";
import { knownType } from "../gguf/encode.ts";
import { toHalf } from "../gguf/half.ts";

export type WeightType = "q4_k" | "q4_0" | "q8_0" | "f16" | "f32";

const PIECE_BYTES = 2 * MIB;
/** Standard deviations of uniformly random 4-bit and 8-bit integers. */
const NIBBLE_SPREAD = 4.61;
const BYTE_SPREAD = 73.9;

/**
 * Random weights with mean 0. Drawing each one would take an hour for a large model, so tensors
 * are cut from small pools of blocks, at a random offset for every piece.
 */
export class RandomWeights {
  readonly #random: Random;
  readonly #pools = new Map<string, Buffer>();

  constructor(seed: number) {
    this.#random = seededRandom(seed);
  }

  /** `sizeBytes` of whole blocks, whose weights have the standard deviation `spread`. */
  *pieces(type: WeightType, spread: number, sizeBytes: number): Generator<Uint8Array> {
    const { blockBytes } = knownType(type);
    const pieceBlocks = Math.floor(Math.min(sizeBytes, PIECE_BYTES) / blockBytes);
    const key = `${type} ${spread} ${pieceBlocks}`;
    const pool = this.#pools.get(key) ?? randomBlocks(type, spread, 2 * pieceBlocks, this.#random);
    this.#pools.set(key, pool);
    for (let left = sizeBytes; left > 0; left -= pieceBlocks * blockBytes) {
      const start = Math.floor(this.#random() * pieceBlocks) * blockBytes;
      yield pool.subarray(start, start + Math.min(left, pieceBlocks * blockBytes));
    }
  }
}

function randomBlocks(type: WeightType, spread: number, count: number, random: Random): Buffer {
  const { blockBytes } = knownType(type);
  const pool = Buffer.alloc(count * blockBytes);
  const uniform = (): number => (random() - 0.5) * Math.sqrt(12) * spread;
  if (type !== "f16" && type !== "f32") {
    // Some CPU kernels mishandle -128, which a real quantiser never writes.
    for (let at = 0; at < pool.length; at++) {
      pool[at] = type === "q8_0" ? Math.floor(random() * 255) - 127 : Math.floor(random() * 256);
    }
  }
  for (let at = 0; at < pool.length; at += blockBytes) {
    if (type === "f32") pool.writeFloatLE(uniform(), at);
    else if (type === "f16") pool.writeUInt16LE(toHalf(uniform()), at);
    else if (type === "q8_0") pool.writeUInt16LE(toHalf(spread / BYTE_SPREAD), at);
    else if (type === "q4_0") {
      // A weight is d * (q - 8), whose mean is -d / 2 unless d takes both signs.
      pool.writeUInt16LE(toHalf((random() < 0.5 ? -spread : spread) / NIBBLE_SPREAD), at);
    } else {
      // A weight is d * scale * q - dmin * min. All eight 6-bit scales and mins are packed as 1.
      pool.writeUInt16LE(toHalf(spread / NIBBLE_SPREAD), at);
      pool.writeUInt16LE(toHalf((7.5 * spread) / NIBBLE_SPREAD), at + 2);
      pool.fill(0x01, at + 4, at + 12).fill(0x11, at + 12, at + 16);
    }
  }
  return pool;
}
