import {
  cacheCells,
  hostBufferBytes,
  inputScratchBytes,
  layerScratchBytes,
  outputScratchBytes,
  pipelineScratchBytes,
} from "./compute.ts";
import { typeNamed } from "./gguf/types.ts";
import { contextTable, type Layer, layerTable, type LayerTable } from "./layers.ts";
import {
  type CacheType,
  emptyUse,
  type MemoryLayout,
  type MemoryPlan,
  type MemoryUse,
  type Model,
} from "./model.ts";
import { HOST, movedWeights, placeLayers } from "./placement.ts";

/** From this many tokens on, the first device also computes with weights that the host holds. */
const LEAST_BORROWED_BATCH = 32;
/** These keep a recurrent state for each drafted token (`llm_arch_supports_rs_rollback`). */
const ROLLS_BACK = /^(qwen35(moe)?|qwen4exp|deepseek4|nemotron_h(_moe)?|lfm2(moe)?|bailingmoe3)$/;

/**
 * Where llama.cpp will put the model's weights, cache and compute buffers, in split mode `layer`.
 * Not counted: tensors and operations that a backend cannot handle and leaves on the host, the second
 * copy of a tied output that repacking or an unmapped load makes there, and the output buffer's
 * growth in use.
 */
export function estimateMemory(model: Model, asked: MemoryPlan): MemoryLayout {
  // llama.cpp turns flash attention off for Grok.
  const plan = model.summary.architecture === "grok" ? { ...asked, fa: false } : asked;
  const { length = 0, ownHeads = false } = plan.drafts ?? {};
  const states = ROLLS_BACK.test(model.summary.architecture) ? 1 + length : 1;
  const layout = contextMemory(contextTable(model, "trunk", plan), plan, states);
  if (!ownHeads) return layout;

  // The heads run in a second context, on the model's own input and output weights.
  const table = {
    ...contextTable(model, "heads", plan),
    inputBytes: 0,
    outputBytes: 0,
    tiedBytes: 0,
  };
  const heads = draftContextMemory(table, plan);
  return {
    host: together(layout.host, heads.host),
    devices: layout.devices.map((use, index) => together(use, heads.devices[index])),
  };
}

/** A drafter's cache is as long as the model's, and does not follow its types. */
export function draftContextMemory(table: LayerTable, plan: MemoryPlan): MemoryLayout {
  return contextMemory(table, { ...plan, ctk: "f16", ctv: "f16", longestDraft: 0 }, 1);
}

/** `states` is the number of recurrent states for each slot. */
function contextMemory(table: LayerTable, plan: MemoryPlan, states: number): MemoryLayout {
  const places = placeLayers(table.layers.length, plan);
  const host = emptyUse();
  const devices = plan.split.map(emptyUse);
  const useAt = (place: number = HOST): MemoryUse =>
    place === HOST ? host : (devices[place] ?? host);
  const borrows = plan.ubatch >= LEAST_BORROWED_BATCH && plan.opOffload !== false;
  const borrower = borrows ? devices[0] : undefined;

  host.weightsBytes = table.inputBytes;
  reserve(host, inputScratchBytes(table, plan));

  table.layers.forEach((layer, index) => {
    if (layer.weightsBytes === 0 && !layer.attention) return;
    const use = useAt(places[index]);
    const expertUse = index < plan.ncmoe ? host : use;
    const layerCache = cacheBytes({ ...layer, stateBytes: layer.stateBytes * states }, table, plan);
    const scratch = layerScratchBytes(layer, table, plan, states);
    use.weightsBytes += layer.weightsBytes;
    expertUse.weightsBytes += layer.expertBytes;
    (plan.kvOffload === false ? host : use).cacheBytes += layerCache;
    reserve(use, scratch);
    if (borrower && use === host) {
      reserve(
        borrower,
        scratch + Math.max(layer.largestBytes, layer.largestExpertBytes, layerCache),
      );
    } else if (borrower && expertUse === host) {
      reserve(borrower, scratch + layer.largestExpertBytes);
    }
  });

  const output = useAt(places.at(-1));
  const logits = outputScratchBytes(table, plan);
  output.weightsBytes += table.outputBytes + (output === host ? 0 : table.tiedBytes);
  reserve(output, logits);
  if (borrower && output === host) reserve(borrower, logits + table.outputBytes + table.tiedBytes);

  for (const { tensor, kind, layer, from, to } of movedWeights(table, plan)) {
    // The host has the embedding table anyway.
    const bytesAt = (place: number): number =>
      kind === "tied" && place === HOST ? 0 : tensor.sizeBytes;
    useAt(from).weightsBytes -= bytesAt(from);
    useAt(to).weightsBytes += bytesAt(to);
    if (kind === "lookup") continue;
    const own = table.layers[layer];
    const scratch = own ? layerScratchBytes(own, table, plan, states) : logits;
    reserve(useAt(to), scratch);
    if (borrower && to === HOST) reserve(borrower, scratch + tensor.sizeBytes);
  }

  host.computeBytes += hostBufferBytes(table, plan);
  const pipelineBytes = pipelineScratchBytes(table, plan);
  for (const device of devices) if (device.computeBytes > 0) device.computeBytes += pipelineBytes;
  return { host, devices };
}

/** The layers that have expert tensors, in order. */
export function expertLayers(model: Model): number[] {
  return layerTable(model).layers.flatMap((layer, index) => (layer.expertBytes > 0 ? [index] : []));
}

function together(one: MemoryUse, other: MemoryUse = emptyUse()): MemoryUse {
  return {
    weightsBytes: one.weightsBytes + other.weightsBytes,
    cacheBytes: one.cacheBytes + other.cacheBytes,
    computeBytes: one.computeBytes + other.computeBytes,
  };
}

/** One compute buffer serves every step in turn, so it is as large as the largest. */
function reserve(use: MemoryUse, bytes: number): void {
  use.computeBytes = Math.max(use.computeBytes, bytes);
}

/** One layer's attention cache and recurrent state. */
function cacheBytes({ attention, stateBytes }: Layer, table: LayerTable, plan: MemoryPlan): number {
  const recurrentBytes = stateBytes * plan.slots;
  if (!attention?.cacheHeads) return recurrentBytes;
  const keys = attention.cacheHeads * attention.keySize + attention.indexSize;
  // Without flash attention the values are transposed, and every layer gets the widest's room.
  const values = plan.fa ? attention.cacheHeads * attention.valueSize : table.widestValues;
  const keysOnly = attention.latent && !plan.latentValues;
  const cellBytes =
    keys * bytesPerElement(plan.ctk) + (keysOnly ? 0 : values * bytesPerElement(plan.ctv));
  return recurrentBytes + Math.ceil(cellBytes * cacheCells(attention, plan));
}

type CacheShape = Pick<MemoryPlan, "ctk" | "ctv" | "swaFull">;

/** What one token of a conversation takes in the prompt cache, in the layers that keep them all. */
export function parkedTokenBytes(model: Model, shape: CacheShape): number {
  return (
    sequenceBytes(model, shape, (window) => (window === null || shape.swaFull ? 1 : 0), 0) || 1
  );
}

/** A checkpoint holds what cannot be rewound: recurrent states, and the windows. */
export function checkpointBytes(model: Model, shape: CacheShape): number {
  return sequenceBytes(model, shape, (window) => (shape.swaFull ? 0 : (window ?? 0)), 1);
}

function sequenceBytes(
  model: Model,
  { ctk, ctv }: CacheShape,
  tokens: (window: number | null) => number,
  states: number,
): number {
  return layerTable(model).layers.reduce((sum, { attention, stateBytes }) => {
    if (!attention) return sum + states * stateBytes;
    const values = attention.latent ? 0 : attention.valueSize * bytesPerElement(ctv);
    const cellBytes = attention.cacheHeads * (attention.keySize * bytesPerElement(ctk) + values);
    return sum + states * stateBytes + cellBytes * tokens(attention.window);
  }, 0);
}

function bytesPerElement(name: CacheType): number {
  const type = typeNamed(name);
  return type ? type.blockBytes / type.blockSize : 0;
}

interface TokenBytes {
  host: number;
  /** In the order of `MemoryPlan.split`. */
  devices: number[];
}

/** What is read from each memory to generate one token, with `depth` tokens in the cache. */
export function tokenBytes(model: Model, plan: MemoryPlan, depth: number): TokenBytes {
  const table = layerTable(model);
  const { experts, activeExperts } = model.summary;
  const places = placeLayers(table.layers.length, plan);
  const read: TokenBytes = { host: 0, devices: plan.split.map(() => 0) };
  const add = (place: number = HOST, bytes: number): void => {
    if (place === HOST) read.host += Math.round(bytes);
    else read.devices[place] = (read.devices[place] ?? 0) + Math.round(bytes);
  };
  for (const [index, layer] of table.layers.entries()) {
    const { attention, stateBytes, repeats: owner = index } = layer;
    const { weightsBytes, expertBytes } = table.layers[owner] ?? layer;
    const cachePlace = plan.kvOffload === false ? HOST : places[index];
    add(places[owner], weightsBytes);
    add(cachePlace, stateBytes);
    add(owner < plan.ncmoe ? HOST : places[owner], expertBytes * (activeExperts / experts || 1));
    if (!attention) continue;
    const allBytes = cacheBytes({ ...layer, stateBytes: 0 }, table, plan);
    const tokens = Math.min(depth, attention.window ?? Infinity);
    add(cachePlace, (allBytes / cacheCells(attention, plan)) * tokens);
  }
  add(places.at(-1), table.outputBytes + table.tiedBytes);
  for (const { tensor, reads, from, to } of movedWeights(table, plan)) {
    add(from, -tensor.sizeBytes * reads);
    add(to, tensor.sizeBytes * reads);
  }
  return read;
}
