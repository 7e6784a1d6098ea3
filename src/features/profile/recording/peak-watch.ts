/** Peak memory on a Linux with no `time` program. It misses what is added after its last look. */
import { KIB } from "../../../system/units.ts";
import type { Target } from "../../../system/target/target.ts";

/** On another machine each look starts a program. */
const POLL_MS = { local: 50, remote: 500 } as const;

export class PeakWatch {
  readonly #target: Target;
  readonly #pid: number;
  readonly #timer: NodeJS.Timeout;
  #peakBytes = 0;

  constructor(target: Target, pid: number) {
    this.#target = target;
    this.#pid = pid;
    this.#timer = setInterval(() => void this.look(), POLL_MS[target.remote ? "remote" : "local"]);
  }

  /** At the largest of the process and its descendants, as `time` reports. */
  async look(): Promise<void> {
    for (let pids = [String(this.#pid)]; pids.length > 0; ) {
      const paths = pids.flatMap((pid) => [
        `/proc/${pid}/status`,
        `/proc/${pid}/task/${pid}/children`,
      ]);
      const texts = await this.#target.readTexts(paths).catch(() => []);
      for (const text of texts) {
        const peakKib = Number(/^VmHWM:\s*(\d+) kB/m.exec(text ?? "")?.[1] ?? 0);
        this.#peakBytes = Math.max(this.#peakBytes, peakKib * KIB);
      }
      pids = texts.flatMap((text, index) => (index % 2 === 1 && text?.match(/\d+/g)) || []);
    }
  }

  stop(): number | null {
    clearInterval(this.#timer);
    return this.#peakBytes || null;
  }
}
