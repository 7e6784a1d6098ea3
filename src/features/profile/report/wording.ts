import { grouped } from "../../../system/wording.ts";
import type { ProfilePhase } from "../stacks/profile.ts";

export function sampleCount(samples: number): string {
  return `${grouped(samples)} sample${Math.round(samples) === 1 ? "" : "s"}`;
}

export const PHASE_LABELS: Readonly<Record<ProfilePhase, string>> = {
  load: "Loading",
  prompt: "Prompt",
  generation: "Generation",
};
