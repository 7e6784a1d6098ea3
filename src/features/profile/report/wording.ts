/** The flamegraph's script uses this too, so nothing here may need Node. */
import { grouped } from "../../../system/wording.ts";

export function sampleCount(samples: number): string {
  return `${grouped(samples)} sample${Math.round(samples) === 1 ? "" : "s"}`;
}

export const PHASE_LABELS = {
  load: "Loading",
  prompt: "Prompt",
  generation: "Generation",
} as const;
