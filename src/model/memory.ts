import { cacheBytes } from "./cache-size.ts";
import {
  inputScratchBytes,
  layerScratchBytes,
  outputScratchBytes,
  pipelineScratchBytes,
} from "./compute-size.ts";
import { layerTable } from "./layers.ts";
import type { MemoryLayout, MemoryPlan, MemoryUse, Model } from "./model.ts";
import { HOST, placeLayers } from "./placement.ts";

/** From this many tokens on, the first device also computes with weights that the host holds. */
const LEAST_BORROWED_BATCH = 32;

/** Where llama.cpp will put the model's weights, cache and compute buffers. */
export function estimateMemory(model: Model, plan: MemoryPlan): MemoryLayout {
  const table = layerTable(model);
  const places = placeLayers(table.layers.length, plan);
  const host = emptyUse();
  const devices = plan.split.map(emptyUse);
  const useAt = (place: number = HOST): MemoryUse =>
    place === HOST ? host : (devices[place] ?? host);
  const borrower = plan.ubatch >= LEAST_BORROWED_BATCH ? devices[0] : undefined;

  host.weightsBytes = table.inputBytes;
  reserve(host, inputScratchBytes(table, plan));

  table.layers.forEach((layer, index) => {
    const use = useAt(places[index]);
    const expertUse = index < plan.ncmoe ? host : use;
    const layerCache = cacheBytes(layer, table, plan);
    const scratch = layerScratchBytes(layer, table, plan);
    use.weightsBytes += layer.weightsBytes;
    expertUse.weightsBytes += layer.expertBytes;
    use.cacheBytes += layerCache;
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

  const pipelineBytes = pipelineScratchBytes(table, plan);
  for (const device of devices) if (device.computeBytes > 0) device.computeBytes += pipelineBytes;
  return { host, devices };
}

/** The layers that have expert tensors, in order. */
export function expertLayers(model: Model): number[] {
  return layerTable(model).layers.flatMap((layer, index) => (layer.expertBytes > 0 ? [index] : []));
}

function emptyUse(): MemoryUse {
  return { weightsBytes: 0, cacheBytes: 0, computeBytes: 0 };
}

/** One compute buffer serves every step in turn, so it is as large as the largest. */
function reserve(use: MemoryUse, bytes: number): void {
  use.computeBytes = Math.max(use.computeBytes, bytes);
}
