import type { Endpoint, Request, Trace } from "../../src/engines/endpoint.ts";
import type { LoadReport } from "../../src/engines/engine.ts";
import type { Process } from "./machine.ts";

/** A server samples each token, which llama-bench leaves out. */
export const SAMPLING_SECONDS = 0.3e-3;
/** A longer prompt than any warm-up has may fail where the warm-up did not. */
const LONG_PROMPT_TOKENS = 512;

export interface Started {
  process: Process;
  loadSeconds: number;
  report: LoadReport;
  nowMs: () => number;
  /** Throws `Died` if a prompt of this length meets a planted fault. */
  strike: (tokens: number) => void;
  /** The seconds to restore a saved cache of this depth, or `null` if there is none. */
  restore: (depth: number) => number | null;
  within: Endpoint["within"];
}

/** Its tokens are bytes, and it writes one letter for each. */
export function simulatedEndpoint(started: Started): Endpoint {
  const { process, nowMs } = started;
  const tokenize = (text: string): number[] => [...Buffer.from(text)];
  let cache: readonly number[] = [];
  let warm = false;

  const complete = async (request: Request): Promise<Trace> => {
    const { maxTokens, onText } = request;
    const sentMs = nowMs();
    const prompt = typeof request.prompt === "string" ? tokenize(request.prompt) : request.prompt;
    const most = request.useCache ? Math.min(cache.length, prompt.length - 1) : 0;
    let cachedTokens = 0;
    while (cachedTokens < most && cache[cachedTokens] === prompt[cachedTokens]) cachedTokens++;
    const [promptTokens, steps] = [prompt.length - cachedTokens, maxTokens - 1];
    if (!warm || promptTokens > LONG_PROMPT_TOKENS) started.strike(promptTokens);
    // The one token that starts a generation, and the warm-up's sampling, are too brief to charge.
    const starts = promptTokens === 1 && steps > 0;
    const promptSeconds = starts ? 0 : process.run("prompt", promptTokens, cachedTokens);
    const sampling = warm ? steps * SAMPLING_SECONDS : 0;
    process.spend(sampling);
    const depth = starts ? cachedTokens : 0;
    const generationSeconds = sampling + process.run("generation", steps, depth);
    [cache, warm] = [prompt, true];
    for (let token = 0; token < maxTokens; token++) onText?.("a");
    const chunkMs = Array.from({ length: onText ? maxTokens : 1 }, nowMs);
    return {
      sentMs,
      chunkMs,
      promptTokens,
      cachedTokens,
      outputTokens: maxTokens,
      promptSeconds,
      generationSeconds,
    };
  };

  return {
    loadSeconds: started.loadSeconds,
    report: () => started.report,
    tokenize: async (text) => tokenize(text),
    template: async ({ messages }) => tokenize(messages.map(({ content }) => content).join("\n")),
    complete,
    async prefill(tokens) {
      const restored = started.restore(tokens.length);
      if (restored === null) process.run("prompt", tokens.length, 0);
      else process.spend(restored);
      cache = tokens;
    },
    within: started.within,
    stop: async () => {},
  };
}
