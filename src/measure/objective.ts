import type { Workload } from "../engines/engine.ts";
import type { Speeds } from "./driver.ts";

/** Turns what a candidate's traces showed into the one number that a search minimises. */
export interface Objective {
  cost(speeds: Speeds): number;
  /** How much of a small change in prompt speed shows in the cost. The rest is generation's. */
  promptShare(speeds: Speeds): number;
}

/** The seconds of one request. */
export function requestTime({ promptTokens, genTokens }: Workload): Objective {
  const cost = ({ pp, tg }: Speeds): number => promptTokens / pp + genTokens / tg;
  return { cost, promptShare: (speeds) => promptTokens / speeds.pp / cost(speeds) };
}

/** The seconds of a token at a weighted geometric mean of the speeds. The weights sum to 1. */
export function weightedSpeed(weights: Speeds): Objective {
  return {
    cost: ({ pp, tg }) => Math.exp(-(weights.pp * Math.log(pp) + weights.tg * Math.log(tg))),
    promptShare: () => weights.pp,
  };
}
