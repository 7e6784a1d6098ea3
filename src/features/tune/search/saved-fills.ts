import { MAX_SAVED_BYTES } from "../../../engines/engine.ts";
import type { Settings } from "../../../engines/settings.ts";
import { estimateMemory } from "../../../model/memory.ts";
import type { Model } from "../../../model/model.ts";

const RESTORE_BYTES_PER_SECOND = 2e9;

/** Which filled caches a session's llama-servers have saved, and so what a depth costs them. */
export class SavedFills {
  readonly #model: Model;
  readonly #bytes: Map<string, number>;

  constructor(model: Model, from?: SavedFills) {
    this.#model = model;
    this.#bytes = new Map(from ? from.#bytes : []);
  }

  /** The seconds to restore this cache, or `null` if it must be filled, which then saves it. */
  restore(settings: Settings, depth: number): number | null {
    if (depth === 0) return 0;
    const key = [settings.ctk, settings.ctv, settings.fa, depth].join(" ");
    const saved = this.#bytes.get(key);
    if (saved !== undefined) return saved / RESTORE_BYTES_PER_SECOND;
    const plan = { ...settings, ctx: depth, split: [], outputFirst: true, slots: 1 };
    const bytes = estimateMemory(this.#model, plan).host.cacheBytes;
    const total = [...this.#bytes.values()].reduce((sum, one) => sum + one, bytes);
    if (total <= MAX_SAVED_BYTES) this.#bytes.set(key, bytes);
    return null;
  }
}
