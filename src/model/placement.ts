import type { MemoryPlan } from "./model.ts";

export const HOST = -1;

/** The device of each layer, or `HOST`, followed by that of the output layer. */
export function placeLayers(layers: number, { ngl, split, outputFirst }: MemoryPlan): number[] {
  const places = Array<number>(layers + 1).fill(HOST);
  if (split.length === 0) return places;

  const offloaded = Math.min(ngl, layers + 1);
  const first = Math.max((outputFirst ? layers + 1 : layers) - ngl, 0);
  const bounds = splitBounds(split);
  let device = 0;
  for (let step = 0; step < offloaded; step++) {
    const position = Math.fround(step / offloaded);
    while (position >= (bounds[device] ?? Infinity)) device++;
    places[first + step] = device;
  }
  return places;
}

/** Where each device's share ends, in llama.cpp's 32-bit arithmetic, which settles the ties. */
function splitBounds(split: readonly number[]): number[] {
  const even = split.every((weight) => weight === 0);
  let total = 0;
  const sums = split.map((weight) => (total = Math.fround(total + Math.fround(even ? 1 : weight))));
  return sums.map((sum) => Math.fround(sum / total));
}
