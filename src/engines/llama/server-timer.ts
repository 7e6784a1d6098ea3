import type { Speeds, Workload } from "../engine.ts";
import type { Phase } from "../settings.ts";
import { type RequestTokens, steadySpeed, warmUpTokens } from "../timed-request.ts";
import type { FilledCache } from "./filled-caches.ts";
import type { ServerClient } from "./server-client.ts";
import { generationSpeed, promptSpeed, type Timings } from "./server-timings.ts";

/** A draft model reads the context only when it is first asked for tokens. */
const DRAFT_STEPS = 8;

/** Times phases in one running llama-server, by its own clock. */
export class ServerTimer {
  readonly #client: ServerClient;
  readonly #tokens: RequestTokens;
  readonly #saved: FilledCache | null;
  #filledDepth = 0;

  /** With no `saved`, each server fills its own cache. */
  constructor(client: ServerClient, tokens: RequestTokens, saved: FilledCache | null) {
    this.#client = client;
    this.#tokens = tokens;
    this.#saved = saved;
  }

  async warmUp(promptTokens: number, usesDevice: boolean): Promise<void> {
    await this.#ask(this.#tokens.random(warmUpTokens(promptTokens, usesDevice)), 2, false);
    this.#filledDepth = 0;
  }

  async request({ promptTokens, genTokens, depth }: Workload): Promise<Speeds> {
    const tg = await steadySpeed(genTokens, () => this.time("generation", genTokens, depth));
    const pp = await steadySpeed(promptTokens, () => this.time("prompt", promptTokens, depth));
    return { pp, tg };
  }

  /** Tokens per second, on top of `depth` cached tokens. */
  async time(phase: Phase, tokens: number, depth: number): Promise<number> {
    const filled = this.#tokens.context(depth);
    if (depth > 0 && this.#filledDepth !== depth) {
      if (this.#saved)
        await this.#saved.fill(this.#client, depth, () => this.#ask(filled, 0, true));
      else await this.#ask(filled, DRAFT_STEPS, true);
    }
    this.#filledDepth = depth;
    const speed =
      phase === "prompt"
        ? promptSpeed(await this.#ask([...filled, ...this.#tokens.prompt(tokens)], 0, depth > 0))
        : generationSpeed(await this.#ask([...filled, ...this.#tokens.lead()], tokens, depth > 0));
    if (speed === null) throw new Error("llama-server answered without doing the work.");
    return speed;
  }

  /** One slot throughout: tokens left in another would lengthen every attention step. */
  #ask(prompt: number[], steps: number, cached: boolean): Promise<Timings> {
    const body = { prompt, n_predict: steps + 1, ignore_eos: true, cache_prompt: cached };
    return this.#client.complete({ ...body, id_slot: 0, seed: 1 });
  }
}
