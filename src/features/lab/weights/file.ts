/** Writes the file that lab/weights.c maps, which describes its layout. */
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { bytesOf } from "../../../model/demo/safetensors.ts";
import { fillWhole } from "../../../system/store/whole-file.ts";

export const MAGIC = "GPT2LAB1";
export const HEADER_BYTES = 64;

export interface Shape {
  context: number;
  embedding: number;
  heads: number;
  layers: number;
}

interface TensorSpec {
  /** As in the hub's files. */
  name: string;
  role: "embedding" | "matrix" | "gain" | "bias";
  count: number;
}

export interface WeightsSource extends Shape {
  epsilon: number;
  /** The bytes of each token, by id. The last ends a text. */
  tokens: readonly Uint8Array[];
  /** 32-bit floats. A matrix has a row for each output. */
  tensor(spec: TensorSpec): Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

/** The file appears only once it is whole. */
export async function writeWeights(
  path: string,
  source: WeightsSource,
  signal?: AbortSignal,
): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await fillWhole(path, async (file) => {
    let checksum = 0;
    await file.writeFile(Buffer.alloc(HEADER_BYTES));
    for await (const piece of body(source)) {
      signal?.throwIfAborted();
      checksum = addWords(checksum, piece);
      await file.writeFile(piece);
    }
    await file.write(header(source, checksum), 0, HEADER_BYTES, 0);
  });
}

async function* body(source: WeightsSource): AsyncGenerator<Uint8Array> {
  for (const spec of tensorsOf(source)) yield* source.tensor(spec);
  let textBytes = 0;
  const ends = source.tokens.map(({ length }) => (textBytes += length));
  yield bytesOf(Uint32Array.from([0, ...ends]));
  yield Buffer.concat(source.tokens, 4 * Math.ceil(textBytes / 4));
}

function tensorsOf({ tokens, context, embedding, layers }: WeightsSource): TensorSpec[] {
  const norm = (name: string): TensorSpec[] => [
    { name: `${name}.weight`, role: "gain", count: embedding },
    { name: `${name}.bias`, role: "bias", count: embedding },
  ];
  const linear = (name: string, inputs: number, outputs: number): TensorSpec[] => [
    { name: `${name}.weight`, role: "matrix", count: inputs * outputs },
    { name: `${name}.bias`, role: "bias", count: outputs },
  ];
  const layer = (index: number): TensorSpec[] => [
    ...norm(`h.${index}.ln_1`),
    ...linear(`h.${index}.attn.c_attn`, embedding, 3 * embedding),
    ...linear(`h.${index}.attn.c_proj`, embedding, embedding),
    ...norm(`h.${index}.ln_2`),
    ...linear(`h.${index}.mlp.c_fc`, embedding, 4 * embedding),
    ...linear(`h.${index}.mlp.c_proj`, 4 * embedding, embedding),
  ];
  return [
    { name: "wte.weight", role: "embedding", count: tokens.length * embedding },
    { name: "wpe.weight", role: "embedding", count: context * embedding },
    ...Array.from({ length: layers }, (_, index) => layer(index)).flat(),
    ...norm("ln_f"),
  ];
}

function header(source: WeightsSource, checksum: number): Buffer {
  const { tokens, context, embedding, heads, layers } = source;
  const bytes = Buffer.alloc(HEADER_BYTES);
  let at = bytes.write(MAGIC);
  for (const size of [tokens.length, context, embedding, heads, layers]) {
    at = bytes.writeUInt32LE(size, at);
  }
  at = bytes.writeFloatLE(source.epsilon, at);
  const textBytes = tokens.reduce((sum, { length }) => sum + length, 0);
  at = bytes.writeUInt32LE(textBytes, at);
  bytes.writeInt32LE(checksum, at);
  return bytes;
}

function addWords(start: number, bytes: Uint8Array): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let sum = start;
  for (let at = 0; at < bytes.length; at += 4) sum = (sum + words.getInt32(at, true)) | 0;
  return sum;
}
