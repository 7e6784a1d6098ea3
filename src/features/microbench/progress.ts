import type { MicrobenchEvent } from "./rounds.ts";
import { formatDuration } from "../../system/units.ts";
import { Progress } from "../../terminal/progress.ts";

/** Redrawing takes CPU time from the kernels. */
const PAUSE_MS = 250;

/** A terminal shows the benchmark under way, and a log gets a line for each round. */
export class MicrobenchProgress extends Progress {
  #shown = { round: 0, atMs: 0 };
  /** The first round checks the results too, so the pace is taken from the second on. */
  #start = { atMs: 0, done: 0 };

  follow(event: MicrobenchEvent): void {
    if (event.type !== "sample") return this.report(event);
    const { name, round, rounds, again, done } = event;
    const [now, isNew] = [performance.now(), round !== this.#shown.round];
    if (!isNew && (!this.screen.live || now - this.#shown.atMs < PAUSE_MS)) return;
    if (isNew && round <= 2) this.#start = { atMs: now, done };
    this.#shown = { round, atMs: now };
    const left = (((now - this.#start.atMs) / 1000) * (1 - done)) / (done - this.#start.done);
    const parts = [
      `${again ? "Measuring the suspects again," : "Measuring"} run ${round} of ${rounds}`,
      round > 2 && `, about ${formatDuration(Math.ceil(left)).replace(".00", "")} left`,
      this.screen.live && `: ${name}`,
    ];
    this.say(parts.filter(Boolean).join(""));
  }
}
