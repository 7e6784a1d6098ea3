import { estimateMemory } from "../../model/memory.ts";
import type { Model } from "../../model/model.ts";
import type { Held, Target } from "../../system/target/target.ts";
import { MAX_SAVED_BYTES } from "../engine.ts";
import type { Settings } from "../settings.ts";
import type { ServerClient } from "./server-client.ts";

/** The saved state of one server's cache. */
export interface FilledCache {
  /** For `--slot-save-path`. */
  folder: string;
  /** Restores the first slot to `depth` tokens, or else calls `byPrompt` and saves the result. */
  fill(client: ServerClient, depth: number, byPrompt: () => Promise<unknown>): Promise<void>;
}

/** Filling a context is the dearest step, so one server saves what the next can restore. */
export class FilledCaches {
  readonly #target: Target;
  readonly #model: Model;
  readonly #saved = new Set<string>();
  #savedBytes = 0;
  #scratch: (Held & { path: string }) | null = null;

  constructor(target: Target, model: Model) {
    this.#target = target;
    this.#model = model;
  }

  async for(settings: Settings): Promise<FilledCache> {
    this.#scratch ??= await this.#target.scratch();
    const fill: FilledCache["fill"] = async (client, depth, byPrompt) => {
      // Nothing else changes the layout of a saved cache.
      const name = `${settings.ctk}-${settings.ctv}-${settings.fa}-${depth}.bin`;
      if (this.#saved.has(name) && (await client.slotAction("restore", name))) return;
      await byPrompt();
      const plan = { ...settings, ctx: depth, split: [], outputFirst: true, slots: 1 };
      const bytes = estimateMemory(this.#model, plan).host.cacheBytes;
      if (this.#savedBytes + bytes > MAX_SAVED_BYTES || !(await client.slotAction("save", name)))
        return;
      this.#saved.add(name);
      this.#savedBytes += bytes;
    };
    return { folder: this.#scratch.path, fill };
  }

  async release(): Promise<void> {
    await this.#scratch?.release();
    this.#scratch = null;
    this.#saved.clear();
    this.#savedBytes = 0;
  }
}
