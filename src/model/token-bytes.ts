import { layerTable } from "./layers.ts";
import { cacheBytes, cacheCells } from "./memory.ts";
import type { MemoryPlan, Model } from "./model.ts";
import { HOST, placeLayers } from "./placement.ts";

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
    const { attention, weightsBytes, expertBytes, stateBytes } = layer;
    add(places[index], weightsBytes + stateBytes);
    add(index < plan.ncmoe ? HOST : places[index], expertBytes * (activeExperts / experts || 1));
    if (!attention) continue;
    const allBytes = cacheBytes({ ...layer, stateBytes: 0 }, table, plan);
    const tokens = Math.min(depth, attention.window ?? Infinity);
    add(places[index], (allBytes / cacheCells(attention, plan)) * tokens);
  }
  add(places.at(-1), table.outputBytes + table.tiedBytes);
  return read;
}
