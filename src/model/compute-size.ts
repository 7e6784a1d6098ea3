import { cacheCells } from "./cache-size.ts";
import type { Layer, LayerTable } from "./layers.ts";
import type { MemoryPlan } from "./model.ts";

const FLOAT_BYTES = 4;

function tokensOf({ ubatch, ctx }: MemoryPlan): number {
  return Math.min(ubatch, ctx);
}

/** The most scratch memory that is alive at once while a micro-batch passes through a layer. */
export function layerScratchBytes(
  { attention, workFloats }: Layer,
  table: LayerTable,
  plan: MemoryPlan,
): number {
  let floats = workFloats;
  if (attention) {
    const cells = cacheCells(attention, plan);
    const scores = plan.fa ? 0 : attention.heads * cells;
    const projections = attention.heads * (attention.keySize + attention.valueSize);
    const mask = cells;
    floats = Math.max(floats, scores + projections) + mask;
  }
  return (floats + 3 * table.width) * tokensOf(plan) * FLOAT_BYTES;
}

/** The logits of a whole micro-batch, which llama.cpp reserves room for. */
export function outputScratchBytes(table: LayerTable, plan: MemoryPlan): number {
  return (table.vocabulary + table.width) * tokensOf(plan) * FLOAT_BYTES;
}

/** The embeddings and attention mask that the host prepares for the devices. */
export function inputScratchBytes(table: LayerTable, plan: MemoryPlan): number {
  return (2 * table.width + plan.ctx) * tokensOf(plan) * FLOAT_BYTES;
}

/** With the whole model on several devices, each holds the inputs of four micro-batches in flight. */
export function pipelineScratchBytes(table: LayerTable, plan: MemoryPlan): number {
  const pipelined = plan.split.length > 1 && plan.ngl > table.layers.length && plan.ncmoe === 0;
  const maskBytes = plan.ctx * (plan.fa ? 2 : FLOAT_BYTES);
  return pipelined ? 4 * (table.width * FLOAT_BYTES + maskBytes) * tokensOf(plan) : 0;
}
