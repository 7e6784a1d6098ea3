import { typeNamed } from "./gguf/types.ts";
import type { Attention, Layer, LayerTable } from "./layers.ts";
import type { CacheType, MemoryPlan } from "./model.ts";

const CELL_PADDING = 256;

function bytesPerElement(name: CacheType): number {
  const type = typeNamed(name);
  return type ? type.blockBytes / type.blockSize : 0;
}

const ELEMENT_BYTES: Record<CacheType, number> = {
  f16: bytesPerElement("f16"),
  q8_0: bytesPerElement("q8_0"),
  q4_0: bytesPerElement("q4_0"),
};

/** The tokens that a layer's cache has room for. */
export function cacheCells({ window }: Attention, { ctx, slots, ubatch }: MemoryPlan): number {
  const tokens = window === null ? ctx : Math.min(ctx, window * slots + ubatch);
  return Math.ceil(tokens / CELL_PADDING) * CELL_PADDING;
}

/** One layer's attention cache and recurrent state. */
export function cacheBytes(
  { attention, stateBytes }: Layer,
  table: LayerTable,
  plan: MemoryPlan,
): number {
  const recurrentBytes = stateBytes * plan.slots;
  if (!attention?.cacheHeads) return recurrentBytes;
  const keys = attention.cacheHeads * attention.keySize + attention.indexSize;
  // Without flash attention the values are transposed, and every layer gets the widest's room.
  const values = plan.fa ? attention.cacheHeads * attention.valueSize : table.widestValues;
  const keysOnly = attention.latent && !plan.latentValues;
  const cellBytes =
    keys * ELEMENT_BYTES[plan.ctk] + (keysOnly ? 0 : values * ELEMENT_BYTES[plan.ctv]);
  return recurrentBytes + Math.ceil(cellBytes * cacheCells(attention, plan));
}
