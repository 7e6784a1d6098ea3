/** One build's libraries, loaded. */

import koffi, { type LibraryHandle } from "koffi";
import { ACTIVATIONS, type Format, type LibraryFacts, type LibraryPaths } from "./protocol.ts";
import type { Pointer } from "./memory.ts";
import { addressOf, has, readTraits, type Traits } from "./traits.ts";

type Native<Result> = (...args: unknown[]) => Result;
/** From, to, and the number of elements. */
type RowFunction = (from: Pointer | Uint8Array, to: Pointer | Uint8Array, n: number) => void;

const ROW = koffi.proto("void Row(void *, void *, int64)");
const DOT = koffi.proto("void Dot(int, void *, size_t, void *, size_t, void *, size_t, int)");
const LIST_OF = koffi.proto("void *", ["void *"]);
const FEATURE = koffi.struct({ name: "str", value: "str" });
koffi.struct("InitParams", { size: "size_t", buffer: "void *", noAlloc: "bool" });
const FLOATS: readonly string[] = ["f32", "f16", "bf16"];

/** koffi unloads a library that nothing refers to. */
const loaded: LibraryHandle[] = [];

/** The base comes first, so that the CPU library binds to it and not to one on its search path. */
function load({ base, cpu }: LibraryPaths): [base: LibraryHandle, cpu: LibraryHandle] {
  const pair: [LibraryHandle, LibraryHandle] = [koffi.load(base), koffi.load(cpu)];
  loaded.push(...pair);
  return pair;
}

/** The test by which ggml itself picks among its CPU libraries. */
export function scoreOf(paths: LibraryPaths): number | null {
  const [, cpu] = load(paths);
  return has(cpu, "ggml_backend_score") ? (cpu.func("int ggml_backend_score()")() as number) : null;
}

export class Ggml {
  readonly #base: LibraryHandle;
  readonly #cpu: LibraryHandle;
  readonly #traits: Traits[];
  readonly #functions = new Map<string, Native<unknown>>();

  constructor(paths: LibraryPaths) {
    [this.#base, this.#cpu] = load(paths);
    // These fill the table through which kernels read half floats.
    this.call("void ggml_free(void *)", this.newContext(0));
    if (this.has("ggml_cpu_init")) this.call("void ggml_cpu_init()");
    this.#traits = readTraits(this.#base, this.#cpu)
      .filter(({ name, quantised }) => quantised || FLOATS.includes(name))
      // The table leaves out q8_K's, since no weights are in that format.
      .map((one) => ({
        ...one,
        toFloat: one.toFloat ?? addressOf(this.#base, `dequantize_row_${one.name}`),
      }));
  }

  has(symbol: string): boolean {
    return has(this.#cpu, symbol) || has(this.#base, symbol);
  }

  /** An exported function, by its C declaration. */
  func<Result = Pointer>(declaration: string): Native<Result> {
    let found = this.#functions.get(declaration);
    if (!found) {
      const name = /(\w+)\(/.exec(declaration)?.[1] ?? "";
      found = (has(this.#cpu, name) ? this.#cpu : this.#base).func(declaration) as Native<unknown>;
      this.#functions.set(declaration, found);
    }
    return found as Native<Result>;
  }

  call<Result = Pointer>(declaration: string, ...args: unknown[]): Result {
    return this.func<Result>(declaration)(...args);
  }

  /** It holds tensors and graphs, and none of their data. */
  newContext(size: number): Pointer {
    return this.call("void *ggml_init(InitParams)", { size, buffer: null, noAlloc: true });
  }

  traits(format: string | number): Traits {
    const found = this.#traits.find(({ id, name }) => id === format || name === format);
    if (!found) throw new Error(`the library has no format ${format}`);
    return found;
  }

  rowBytes(format: string, elements: number): number {
    const { blockSize, blockBytes } = this.traits(format);
    return (elements / blockSize) * blockBytes;
  }

  rowFunction(format: string, which: "toFloat" | "fromFloat"): RowFunction {
    return koffi.decode(this.traits(format)[which], ROW) as RowFunction;
  }

  dotFunction(format: string): Native<void> {
    return koffi.decode(this.traits(format).vecDot, DOT) as Native<void>;
  }

  /** The CPU device, and its buffer types that rearrange weights, in llama.cpp's order. */
  extraBufferTypes(): { device: Pointer; type: Pointer }[] {
    if (!this.has("ggml_backend_cpu_reg")) return [];
    const device = this.call("void *ggml_backend_reg_dev_get(void *, size_t)", this.#registry(), 0);
    const types = this.#list("ggml_backend_dev_get_extra_bufts", device, 8, (at) => {
      return koffi.decode(at, "void *") as Pointer | null;
    });
    return types.map((type) => ({ device, type }));
  }

  facts(): LibraryFacts {
    const text = (name: string): string | null => {
      const value = this.has(name) ? this.call<string>(`const char *${name}()`) : "unknown";
      return value === "unknown" ? null : value;
    };
    return {
      formats: this.#traits.map((traits) => this.#format(traits)),
      version: text("ggml_version"),
      commit: text("ggml_commit"),
      systemInfo: this.has("ggml_backend_cpu_reg") ? this.#systemInfo() : "",
    };
  }

  #format(traits: Traits): Format {
    const { name, blockSize, blockBytes, quantised, toFloat, fromFloat, vecDot } = traits;
    const readable = toFloat !== null || name === "f32";
    const partner = this.#traits.find(({ id }) => id === traits.vecDotType);
    return {
      name,
      blockSize,
      blockBytes,
      quantised,
      dequantises: toFloat !== null,
      quantises: fromFloat !== null && name !== "f32",
      multiplies: readable && !ACTIVATIONS.includes(name),
      dotWith: (vecDot !== null && readable && partner?.name) || null,
    };
  }

  #systemInfo(): string {
    const features = this.#list("ggml_backend_get_features", this.#registry(), 16, (at) => {
      const { name, value } = koffi.decode(at, FEATURE) as Record<string, string | null>;
      return name ? `${name} = ${value} | ` : null;
    });
    return `CPU : ${features.join("")}`;
  }

  #registry(): Pointer {
    return this.call("void *ggml_backend_cpu_reg()");
  }

  /** The array, ended by a null, that one of the backend's optional functions gives. */
  #list<T>(name: string, argument: Pointer, stride: number, read: (at: Pointer) => T | null): T[] {
    const lookup = "void *ggml_backend_reg_get_proc_address(void *, const char *)";
    const getter = this.call<Pointer | null>(lookup, this.#registry(), name);
    const items: T[] = [];
    let at = getter && (koffi.call(getter, LIST_OF, argument) as Pointer | null);
    for (let item; at && (item = read(at)) !== null; at += BigInt(stride)) items.push(item);
    return items;
  }
}
