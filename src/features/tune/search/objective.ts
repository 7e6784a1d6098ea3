import { requestSeconds, type Speeds } from "../../../engines/engine.ts";
import type { Goal } from "./problem.ts";

export type Aim = Pick<Goal, "workload" | "weights">;

/** What the search minimises: the seconds for a request, or for a token at the weighted speed. */
export function objective(speeds: Speeds, { workload, weights }: Aim): number {
  if (!weights) return requestSeconds(speeds, workload);
  return Math.exp(-(weights.pp * Math.log(speeds.pp) + weights.tg * Math.log(speeds.tg)));
}

/** How much of a small change in prompt speed shows in the objective. */
export function promptShare(speeds: Speeds, aim: Aim): number {
  return aim.weights?.pp ?? aim.workload.promptTokens / speeds.pp / objective(speeds, aim);
}
