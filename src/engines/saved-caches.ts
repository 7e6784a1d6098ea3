import { hasWindow, isRecurrent } from "../model/attention.ts";
import { estimateMemory } from "../model/memory.ts";
import type { Model } from "../model/model.ts";
import { GIB } from "../system/units.ts";
import { runsWeights } from "./drafting.ts";
import { PHASES, type Settings } from "./settings.ts";

/** The temporary folder may be in RAM. */
const MAX_SAVED_BYTES: number = 4 * GIB;
const RESTORE_BYTES_PER_SECOND = 2e9;

/** Nothing else changes the layout of a saved cache. */
export function savedCacheName({ ctk, ctv, fa }: Settings, depth: number): string {
  return `${ctk}-${ctv}-${fa}-${depth}.bin`;
}

export function hasDraftModel({ drafting }: Settings): boolean {
  return drafting?.some(runsWeights) ?? false;
}

/** Which filled caches one session's endpoints have saved, and so what a depth costs the next. */
export class SavedCaches {
  readonly #model: Model;
  readonly #bytes: Map<string, number>;

  constructor(model: Model, from?: SavedCaches) {
    this.#model = model;
    this.#bytes = new Map(from ? from.#bytes : []);
  }

  /** The seconds to restore this cache, or `null` if it must be filled, which may save it. */
  restore(settings: Settings, depth: number): number | null {
    if (depth === 0) return 0;
    // A saved cache leaves out a draft model's, whose filling would then be timed as generation.
    // It holds one token less of a window than v0.4.0 asks for, which then reads all of it again.
    if (hasDraftModel(settings) || hasWindow(this.#model)) return null;
    const name = savedCacheName(settings, depth);
    const saved = this.#bytes.get(name);
    // A recurrent state is restored again for each phase.
    const times = isRecurrent(this.#model) ? 1 + PHASES.length : 1;
    if (saved !== undefined) return (times * saved) / RESTORE_BYTES_PER_SECOND;
    const plan = { ...settings, ctx: depth, split: [], outputFirst: true, slots: 1 };
    const bytes = estimateMemory(this.#model, plan).host.cacheBytes;
    const total = [...this.#bytes.values()].reduce((sum, one) => sum + one, bytes);
    if (total <= MAX_SAVED_BYTES) this.#bytes.set(name, bytes);
    return null;
  }

  has(settings: Settings, depth: number): boolean {
    return this.#bytes.has(savedCacheName(settings, depth));
  }
}
