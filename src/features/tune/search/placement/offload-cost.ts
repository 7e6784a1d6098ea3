import type { Settings } from "../../../../engines/settings.ts";
import { tokenBytes } from "../../../../model/memory.ts";
import type { Placer } from "./placer.ts";
import type { Candidate } from "../problem.ts";

/**
 * A token's time is a line in the bytes that the CPU reads for it. Two placements far apart give
 * the slope, which then tells near ones apart better than a probe of each could.
 */
export class OffloadCost {
  readonly #placer: Placer;
  readonly #anchor: Candidate;
  readonly #secondsPerByte: number;

  /** `more` is the faster and has more on the devices. Both were timed with an empty cache. */
  constructor(placer: Placer, more: Candidate, less: Candidate) {
    this.#placer = placer;
    this.#anchor = more;
    const bytes = this.#hostBytes(less.settings, 0) - this.#hostBytes(more.settings, 0);
    this.#secondsPerByte = bytes > 0 ? (1 / less.pace.tg - 1 / more.pace.tg) / bytes : 0;
  }

  /** The generation speed of `settings`, given that of `from`. */
  tg(settings: Settings, from: Candidate = this.#anchor, depth = 0): number {
    const bytes = this.#hostBytes(settings, depth) - this.#hostBytes(from.settings, depth);
    const seconds = 1 / from.pace.tg;
    // A noisy slope must not promise the impossible.
    return 1 / Math.max(seconds / 3, seconds + bytes * this.#secondsPerByte);
  }

  #hostBytes(settings: Settings, depth: number): number {
    return tokenBytes(this.#placer.model, this.#placer.plan(settings), depth).host;
  }
}
