import { bytesOf } from "../../../model/demo/safetensors.ts";
import { normal, seededRandom } from "../../../system/random.ts";
import { type Shape, writeWeights } from "./file.ts";

const TINY: Shape = { context: 256, embedding: 128, heads: 2, layers: 2 };
const SPREAD = 0.08;

/** A GPT-2 with seeded random weights, whose tokens are single bytes. */
export function writeTinyWeights(
  path: string,
  { seed = 1, ...shape }: Partial<Shape> & { seed?: number } = {},
): Promise<void> {
  const random = seededRandom(seed);
  const bytes = Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte));
  return writeWeights(path, {
    ...TINY,
    ...shape,
    epsilon: 1e-5,
    tokens: [...bytes, Buffer.from("<|endoftext|>")],
    *tensor({ role, count }) {
      const mean = role === "gain" ? 1 : 0;
      yield bytesOf(new Float32Array(count).map(() => mean + SPREAD * normal(random)));
    },
  });
}
