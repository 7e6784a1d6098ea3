import type { Hyperparameters } from "./hyperparameters.ts";

interface WindowRule {
  /** One layer in this many attends to the whole context; 0 for none. */
  period: number;
  /** That layer starts its group instead of ending it. */
  fullFirst?: true;
  /** The window when the header gives none. */
  tokens?: number;
}

/**
 * What llama.cpp assumes for each architecture, since most headers leave the pattern out. Others,
 * such as Mistral and Phi-3, state a window that it ignores.
 */
const RULES = new Map<string, WindowRule>([
  ["afmoe", { period: 4 }],
  ["cohere2", { period: 4 }],
  ["cohere2moe", { period: 4, fullFirst: true }],
  ["exaone-moe", { period: 4, tokens: 128 }],
  ["exaone4", { period: 4 }],
  ["gemma2", { period: 2, tokens: 4096 }],
  ["gemma3", { period: 6 }],
  ["gemma3n", { period: 5 }],
  ["gpt-oss", { period: 2 }],
  ["laguna", { period: 4, fullFirst: true }],
  ["lfm2", { period: 0 }],
  ["llama4", { period: 4, tokens: 8192 }],
  ["mellum", { period: 4 }],
  ["muse-glimmer", { period: 4 }],
  ["olmo2", { period: 4 }],
  ["plamo3", { period: 8 }],
  ["smallthinker", { period: 4, fullFirst: true }],
]);

/** How many past tokens a layer attends to, or `null` for all of them. */
export function windowOf(keys: Hyperparameters, layer: number): number | null {
  const rule = RULES.get(keys.architecture);
  const tokens = keys.count("attention.sliding_window") ?? rule?.tokens;
  if (!tokens) return null;

  const pattern = keys.value("attention.sliding_window_pattern");
  if (Array.isArray(pattern)) return pattern[layer] ? tokens : null;
  if (!rule) return null;
  const period = typeof pattern === "number" ? pattern : rule.period;
  const full = period > 0 && layer % period === (rule.fullFirst ? 0 : period - 1);
  return full ? null : tokens;
}
