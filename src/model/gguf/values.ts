import { KIB } from "../../system/units.ts";
import type { MetadataValue } from "../model.ts";
import type { Cursor } from "./cursor.ts";
import { corrupt } from "./damage.ts";
import { LIMITS } from "./limits.ts";
import { ARRAY, STRING } from "./types.ts";

interface Scalar {
  bytes: number;
  decode: (chunk: Buffer, at: number) => number | boolean;
}

const SCALARS: Record<number, Scalar> = {
  0: { bytes: 1, decode: (chunk, at) => chunk.readUInt8(at) },
  1: { bytes: 1, decode: (chunk, at) => chunk.readInt8(at) },
  2: { bytes: 2, decode: (chunk, at) => chunk.readUInt16LE(at) },
  3: { bytes: 2, decode: (chunk, at) => chunk.readInt16LE(at) },
  4: { bytes: 4, decode: (chunk, at) => chunk.readUInt32LE(at) },
  5: { bytes: 4, decode: (chunk, at) => chunk.readInt32LE(at) },
  6: { bytes: 4, decode: (chunk, at) => chunk.readFloatLE(at) },
  7: { bytes: 1, decode: (chunk, at) => chunk.readUInt8(at) !== 0 },
  10: { bytes: 8, decode: (chunk, at) => Number(chunk.readBigUInt64LE(at)) },
  11: { bytes: 8, decode: (chunk, at) => Number(chunk.readBigInt64LE(at)) },
  12: { bytes: 8, decode: (chunk, at) => chunk.readDoubleLE(at) },
};

/** Some files embed a whole tokenizer.json as one string. */
const LONGEST_KEPT_STRING = 64 * KIB;

/** Reads a type tag and the value after it. */
export async function readValue(cursor: Cursor): Promise<MetadataValue> {
  await cursor.need(4);
  const type = cursor.u32();
  if (type === STRING) return readString(cursor);
  if (type === ARRAY) return readArray(cursor);
  const { bytes, decode } = scalarOf(cursor, type);
  await cursor.need(bytes);
  return cursor.take(bytes, decode);
}

async function readString(cursor: Cursor): Promise<MetadataValue> {
  await cursor.need(8);
  const length = cursor.count("bytes in a string", LIMITS.headerBytes);
  if (length > LONGEST_KEPT_STRING) {
    cursor.skip(length);
    return { length };
  }
  await cursor.need(length);
  return cursor.text(length);
}

async function readArray(cursor: Cursor): Promise<MetadataValue> {
  await cursor.need(12);
  const type = cursor.u32();
  const length = cursor.count("items in an array", LIMITS.arrayItems);
  if (type === STRING) {
    await cursor.skipStrings(length);
    return { length };
  }
  const { bytes, decode } = scalarOf(cursor, type);
  // Only arrays with an item per layer are of any use.
  if (length > LIMITS.layers) {
    cursor.skip(length * bytes);
    return { length };
  }
  await cursor.need(length * bytes);
  return Array.from({ length }, () => cursor.take(bytes, decode));
}

function scalarOf(cursor: Cursor, type: number): Scalar {
  const scalar = SCALARS[type];
  if (scalar) return scalar;
  const what = type === ARRAY ? "an array of arrays" : `a value of unknown type ${type}`;
  throw corrupt(cursor.file.path, `it has ${what} near byte ${cursor.offset}`);
}
