/** The flamegraph's script uses this too, so nothing here may need Node. */
import { countedMany } from "../../../system/wording.ts";

export function sampleCount(samples: number): string {
  return countedMany(samples, "sample");
}

export const PHASE_LABELS = {
  load: "Loading",
  prompt: "Prompt",
  generation: "Generation",
} as const;
