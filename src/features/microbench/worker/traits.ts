/** ggml's tables of formats. It exports neither their length nor their layout, so both are checked. */
import koffi, { type LibraryHandle } from "koffi";
import type { Format } from "./protocol.ts";
import type { Pointer } from "./memory.ts";

export interface Traits extends Pick<Format, "name" | "blockSize" | "blockBytes" | "quantised"> {
  id: number;
  toFloat: Pointer | null;
  fromFloat: Pointer | null;
  vecDot: Pointer | null;
  vecDotType: number;
}

interface Entry {
  name: Pointer | null;
  blockSize: number | bigint;
  blockBytes: number | bigint;
  quantised: number;
  toFloat: Pointer | null;
}
type CpuEntry = Pick<Traits, "fromFloat" | "vecDot" | "vecDotType">;

const HEAD = {
  name: "void *",
  blockSize: "int64",
  interleave: "int64",
  blockBytes: "size_t",
  quantised: "uint8",
  toFloat: "void *",
} as const;
/** `ggml_type_traits` and `ggml_type_traits_cpu`, alike in llama.cpp 5649, 6999, 9222 and v0.4.0. */
const ENTRY = koffi.struct(HEAD);
const CPU_ENTRY = koffi.struct({ fromFloat: "void *", vecDot: "void *", vecDotType: "int" });
/** ik_llama.cpp's `ggml_type_traits_t` is returned by value, so it is given room to spare. */
const IK_ENTRY = koffi.struct({ ...HEAD, fromFloat: "void *", rest: koffi.array("uint64", 64) });

const [Q4_0, Q8_0, BF16] = [2, 8, 30];
const MAX_TYPES = 256;
const MAX_BLOCK = 4096;
/** The names lie together. What follows the table may hold small numbers, and a DLL may lie low. */
const NEARBY_BYTES = 2n ** 22n;
/** Retired formats keep their place, under names such as `DEPRECATED`. */
const NAME = /^[a-z][a-zA-Z\d_]*$/;

export function readTraits(base: LibraryHandle, cpu: LibraryHandle): Traits[] {
  const traits = has(base, "ggml_get_type_traits") ? mainlineTraits(base, cpu) : ikTraits(base);
  const q4 = traits.find(({ id }) => id === Q4_0);
  if (q4?.name !== "q4_0" || q4.blockSize !== 32 || q4.blockBytes !== 18) throw unknownLayout();
  return traits;
}

export function has(library: LibraryHandle, symbol: string): boolean {
  return addressOf(library, symbol) !== null;
}

export function addressOf(library: LibraryHandle, symbol: string): Pointer | null {
  try {
    return library.symbol(symbol) as Pointer;
  } catch {
    return null;
  }
}

function mainlineTraits(base: LibraryHandle, cpu: LibraryHandle): Traits[] {
  const entryAt = base.func("void *ggml_get_type_traits(int)") as (id: number) => Pointer;
  const cpuEntryAt = cpu.func("void *ggml_get_type_traits_cpu(int)") as (id: number) => Pointer;
  const cpuEntry = (id: number): CpuEntry => koffi.decode(cpuEntryAt(id), CPU_ENTRY) as CpuEntry;
  if (cpuEntry(Q4_0).vecDotType !== Q8_0) throw unknownLayout();
  const [table, stride] = [entryAt(0), entryAt(1) - entryAt(0)];
  const firstName = koffi.decode(table, "void *") as Pointer;
  const traits: Traits[] = [];
  for (let id = 0; id < MAX_TYPES; id++) {
    // A debug build aborts if it is asked for an entry past the end.
    const entry = koffi.decode(table + BigInt(id) * stride, ENTRY) as Entry;
    const apart = (entry.name ?? 0n) - firstName;
    if (apart > NEARBY_BYTES || apart < -NEARBY_BYTES || !isPlausible(entry)) break;
    traits.push(...described(id, entry, () => cpuEntry(id)));
  }
  return traits;
}

/** Its own formats are left out. It multiplies through `iqk_mul_mat`, and not through `vec_dot`. */
function ikTraits(library: LibraryHandle): Traits[] {
  if (!has(library, "iqk_mul_mat")) throw unknownLayout();
  const entryOf = library.func("ggml_internal_get_type_traits", IK_ENTRY, ["int"]);
  return Array.from({ length: BF16 + 1 }, (_, id) => {
    const entry = entryOf(id) as Entry & Pick<Traits, "fromFloat">;
    if (entry.name === null || !isPlausible(entry)) return [];
    const cpuEntry = { fromFloat: entry.fromFloat, vecDot: null, vecDotType: 0 };
    return described(id, entry, () => cpuEntry);
  }).flat();
}

function isPlausible({ blockSize, blockBytes, quantised }: Entry): boolean {
  return quantised <= 1 && [blockSize, blockBytes].every((n) => n >= 0 && n <= MAX_BLOCK);
}

function described(id: number, entry: Entry, cpuEntry: () => CpuEntry): Traits[] {
  const [blockSize, blockBytes] = [Number(entry.blockSize), Number(entry.blockBytes)];
  const name = blockSize > 0 ? koffi.decode.string(entry.name) : "";
  if (!NAME.test(name)) return [];
  const { toFloat, quantised } = entry;
  return [{ id, name, blockSize, blockBytes, quantised: quantised === 1, toFloat, ...cpuEntry() }];
}

function unknownLayout(): Error {
  return new Error("its table of formats is not laid out as in any ggml that llamatach knows");
}
