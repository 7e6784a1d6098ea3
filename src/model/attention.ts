import { typeNamed } from "./gguf/types.ts";
import { layerTable } from "./layers.ts";
import type { CacheType, Model } from "./model.ts";

/** False for a purely recurrent model, where flash attention and cache types change nothing. */
export function hasAttention(model: Model): boolean {
  return layerTable(model).layers.some((layer) => layer.attention !== null);
}

/** Whether some layer attends only to the latest tokens, and drops the others from its cache. */
export function hasWindow(model: Model): boolean {
  return layerTable(model).layers.some((layer) => Boolean(layer.attention?.window));
}

/** Whether some layer keeps a state, from which no token can be taken back. */
export function isRecurrent(model: Model): boolean {
  return layerTable(model).layers.some((layer) => layer.stateBytes > 0);
}

/** Why this model cannot keep its keys or values as `type`, or `null` if it can. */
export function cacheTypeProblem(model: Model, type: CacheType, side: "k" | "v"): string | null {
  const blockSize = typeNamed(type)?.blockSize ?? 1;
  if (blockSize === 1) return null;
  if (side === "v" && model.summary.architecture === "grok") {
    return "a quantised V cache needs flash attention, which llama.cpp turns off for Grok";
  }
  for (const { attention } of layerTable(model).layers) {
    const size = (side === "k" ? attention?.keySize : attention?.valueSize) ?? 0;
    if (size % blockSize !== 0) {
      return `its ${side.toUpperCase()} head size of ${size} does not divide into ${type} blocks of ${blockSize}`;
    }
  }
  return null;
}

/** Why this model cannot use two cache types together, or `null` if it can. */
export function cachePairProblem(model: Model, ctk: CacheType, ctv: CacheType): string | null {
  const shared = layerTable(model).layers.some((layer) => layer.attention?.latent);
  if (shared && ctk !== ctv) {
    return "its latent attention keeps keys and values in one cache, so both need the same type";
  }
  return cacheTypeProblem(model, ctk, "k") ?? cacheTypeProblem(model, ctv, "v");
}
