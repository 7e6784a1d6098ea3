import type { LlamaContextSequence, Token } from "node-llama-cpp";
import type { Phase } from "../settings.ts";
import type { RequestTokens } from "../timed-request.ts";

/** Greedy sampling is the least that node-llama-cpp will do while still computing the logits. */
const GREEDY = { temperature: 0, yieldEogToken: true } as const;

/** Times phases on one sequence the way llama-bench does: given tokens over a filled cache. */
export class PhaseTimer {
  readonly #sequence: LlamaContextSequence;
  readonly #tokens: RequestTokens;

  constructor(sequence: LlamaContextSequence, tokens: RequestTokens) {
    this.#sequence = sequence;
    this.#tokens = tokens;
  }

  /** Tokens per second. */
  async time(phase: Phase, tokens: number, depth: number): Promise<number> {
    await this.#setDepth(depth);
    const all = this.#tokens.prompt(tokens) as Token[];
    const steps = this.#sequence.evaluate(phase === "prompt" ? all : all.slice(0, 1), GREEDY);
    const rest = phase === "prompt" ? [] : all.slice(1);
    const startedMs = performance.now();
    await steps.next();
    for (const token of rest) await steps.next(token);
    const elapsedMs = performance.now() - startedMs;
    await steps.return();
    if (this.#sequence.nextTokenIndex !== depth + tokens) {
      throw new Error(
        `${this.#sequence.nextTokenIndex - depth} of ${tokens} tokens were evaluated.`,
      );
    }
    return (tokens * 1000) / elapsedMs;
  }

  async #setDepth(depth: number): Promise<void> {
    const sequence = this.#sequence;
    if (depth === 0) await sequence.clearHistory();
    else if (sequence.nextTokenIndex > depth) {
      await sequence.eraseContextTokenRanges([{ start: depth, end: sequence.nextTokenIndex }]);
    }
    const missing = this.#tokens.context(depth).slice(sequence.nextTokenIndex) as Token[];
    if (missing.length > 0) await sequence.evaluateWithoutGeneratingNewTokens(missing);
  }
}
