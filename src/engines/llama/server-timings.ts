import type { Counts } from "../endpoint.ts";
import { untilLogged } from "../engine-log.ts";

/** Of one request, by llama-server's own clock. */
export interface Timings {
  prompt_n: number;
  prompt_ms: number;
  predicted_n: number;
  predicted_ms: number;
  draft_n?: number;
  draft_n_accepted?: number;
}

// prompt eval time =       2.74 ms /     2 tokens (    1.37 ms per token, ...
//        eval time =      26.58 ms /     8 tokens (    3.32 ms per token, ...
const LOGGED = /(prompt )?eval time = +([\d.]+) ms \/ +(\d+) tokens/;
/** The server logs from a thread of its own, so its answer can overtake the line. */
const LOG_WAIT_MS = 5000;

/** The timings that llama-server logs at the end of each request, in their order. */
export class LoggedTimings {
  readonly #requests: Timings[] = [];
  #prompt = { prompt_n: 0, prompt_ms: 0 };

  add(line: string): void {
    const [, prompt, ms, tokens] = LOGGED.exec(line) ?? [];
    if (prompt) this.#prompt = { prompt_n: Number(tokens), prompt_ms: Number(ms) };
    else if (ms) {
      const generation = { predicted_n: Number(tokens), predicted_ms: Number(ms) };
      this.#requests.push({ ...this.#prompt, ...generation });
    }
  }

  /** Requests count from 0. */
  at(request: number): Timings | null {
    return this.#requests[request] ?? null;
  }

  /** Waits for its line. */
  async of(request: number): Promise<Timings | null> {
    await untilLogged(() => this.at(request) !== null, LOG_WAIT_MS);
    return this.at(request);
  }
}

/** `predicted_ms` starts after the first token, though `predicted_n` counts it. */
export function countsOf(timings: Timings, wholePrompt: number = timings.prompt_n): Counts {
  return {
    promptTokens: timings.prompt_n,
    cachedTokens: wholePrompt - timings.prompt_n,
    outputTokens: timings.predicted_n,
    promptSeconds: timings.prompt_ms / 1000,
    generationSeconds: timings.predicted_ms / 1000,
    ...(timings.draft_n && {
      drafts: { drafted: timings.draft_n, accepted: timings.draft_n_accepted ?? 0 },
    }),
  };
}
