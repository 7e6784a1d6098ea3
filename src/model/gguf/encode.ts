import {
  ARRAY,
  DEFAULT_ALIGNMENT,
  type ScalarName,
  SCALARS,
  STRING,
  tensorBytes,
  type TensorType,
  typeNamed,
} from "./types.ts";

const VERSION = 3;

/** llama.cpp checks each key's type. A bare number is a `u32` if whole, else an `f32`. */
export type MetadataInput =
  | string
  | boolean
  | number
  | { type: Exclude<ScalarName, "bool">; value: number | readonly number[] }
  | { type: "string"; value: string | readonly string[] }
  | { type: "bool"; value: boolean | readonly boolean[] };

/** A key whose value is `undefined` is left out. */
export type Metadata = Readonly<Record<string, MetadataInput | undefined>>;

export interface TensorShape {
  name: string;
  /** ggml's name in lower case, such as `q4_k`. */
  type: string;
  /** Innermost first, as in ggml. */
  shape: readonly number[];
}

interface Layout<T> {
  header: Buffer;
  /** Offsets count from the start of the file. */
  placed: { tensor: T; offset: number; sizeBytes: number }[];
  fileBytes: number;
}

export function encodeHeader<T extends TensorShape>(
  metadata: Metadata,
  tensors: readonly T[],
): Layout<T> {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [{ key, ...typed(value) }],
  );
  const declared = entries.find(({ key }) => key === "general.alignment")?.value;
  const alignment = Number(declared ?? DEFAULT_ALIGNMENT);
  const aligned = (bytes: number): number => Math.ceil(bytes / alignment) * alignment;

  const out = new HeaderBytes();
  out.number("u32", Buffer.from("GGUF").readUInt32LE());
  out.number("u32", VERSION);
  out.number("u64", tensors.length);
  out.number("u64", entries.length);
  for (const { key, type, value } of entries) {
    const code = type === "string" ? STRING : SCALARS[type].id;
    out.string(key);
    if (typeof value === "object") out.number("u32", ARRAY);
    out.number("u32", code);
    if (typeof value === "object") out.number("u64", value.length);
    for (const item of typeof value === "object" ? value : [value]) {
      if (type === "string") out.string(String(item));
      else out.number(type, Number(item));
    }
  }

  let dataBytes = 0;
  const placed = tensors.map((tensor) => {
    const type = knownType(tensor.type);
    if ((tensor.shape[0] ?? 1) % type.blockSize !== 0) {
      throw new RangeError(`${tensor.name}: a ${type.name} row is a multiple of ${type.blockSize}`);
    }
    const sizeBytes = tensorBytes(type, tensor.shape);
    const offset = dataBytes;
    dataBytes += aligned(sizeBytes);
    out.string(tensor.name);
    out.number("u32", tensor.shape.length);
    for (const extent of tensor.shape) out.number("u64", extent);
    out.number("u32", type.id);
    out.number("u64", offset);
    return { tensor, offset, sizeBytes };
  });

  const header = out.bytes();
  const dataStart = aligned(header.length);
  return {
    header,
    placed: placed.map((place) => ({ ...place, offset: dataStart + place.offset })),
    fileBytes: dataStart + dataBytes,
  };
}

export function knownType(name: string): TensorType {
  const type = typeNamed(name);
  if (!type) throw new RangeError(`ggml has no type ${name}`);
  return type;
}

function typed(value: MetadataInput): Extract<MetadataInput, object> {
  if (typeof value === "object") return value;
  if (typeof value === "string") return { type: "string", value };
  if (typeof value === "boolean") return { type: "bool", value };
  return { type: Number.isInteger(value) ? "u32" : "f32", value };
}

class HeaderBytes {
  #buffer = Buffer.alloc(1 << 16);
  #length = 0;

  number(type: ScalarName, value: number): void {
    const { bytes, format } = SCALARS[type];
    const at = this.#reserve(bytes);
    if (format === "BigUInt64LE" || format === "BigInt64LE") {
      this.#buffer[`write${format}`](BigInt(value), at);
    } else {
      this.#buffer[`write${format}`](value, at);
    }
  }

  string(text: string): void {
    const size = Buffer.byteLength(text);
    this.number("u64", size);
    const at = this.#reserve(size);
    this.#buffer.write(text, at);
  }

  bytes(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  #reserve(size: number): number {
    const at = this.#length;
    this.#length += size;
    if (this.#length > this.#buffer.length) {
      this.#buffer = Buffer.concat([this.#buffer], 2 * this.#length);
    }
    return at;
  }
}
