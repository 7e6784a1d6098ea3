import { untilReady } from "../engine-process.ts";
import type { ServerClient } from "./server-client.ts";

/** A loading server closes the connection after each answer, and a new one costs a round trip. */
const DISTANT_POLL_MS = 1000;
const MAY_BE_READY = /model loaded|listening on/;

/** Waits for llama-server to load. Its log says when to ask, and only `/health` is believed. */
export class LoadWatch {
  readonly #distant: boolean;
  #hinted = false;
  #wake: () => void = () => {};

  constructor(distant: boolean) {
    this.#distant = distant;
  }

  add(line: string): void {
    if (!MAY_BE_READY.test(line)) return;
    this.#hinted = true;
    this.#wake();
  }

  untilReady(client: Pick<ServerClient, "isReady">, ended: () => boolean): Promise<void> {
    return untilReady(() => client.isReady(this.#due()), ended);
  }

  async #due(): Promise<void> {
    if (!this.#distant || this.#hinted) return;
    await new Promise<void>((wake) => {
      this.#wake = wake;
      setTimeout(wake, DISTANT_POLL_MS).unref();
    });
  }
}
