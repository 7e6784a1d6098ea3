import type { Phase, Settings } from "../../src/engines/settings.ts";
import { DESKTOP_CPU } from "./rig.ts";
import type { Scenario } from "./scenarios.ts";
import type { Physics } from "./speed.ts";

/** A machine for speeds that are given, not modelled. */
export const FLAT: Scenario = {
  model: "gpt-2",
  rig: { cpu: DESKTOP_CPU, gpus: [], startSeconds: 1.5 },
  ctx: 1024,
};

const SPEEDS = { prompt: 400, generation: 60 } as const;
const REQUEST_SECONDS = { prompt: 512 / SPEEDS.prompt, generation: 128 / SPEEDS.generation };

/** No setting differs from any other. */
export const flatPhysics: Physics = (_, { phase, tokens }) => tokens / SPEEDS[phase];

/** One value of one setting that is faster than all the rest. */
export interface Plant {
  name: string;
  phase: Phase | "both";
  holds: (settings: Settings) => boolean;
}

export const PLANTS: readonly Plant[] = [
  { name: "-t 4", phase: "generation", holds: ({ threads }) => threads === 4 },
  { name: "-t 6", phase: "generation", holds: ({ threads }) => threads === 6 },
  { name: "-tb 16", phase: "prompt", holds: ({ threadsBatch }) => threadsBatch === 16 },
  { name: "-ub 256", phase: "prompt", holds: ({ ubatch }) => ubatch === 256 },
  { name: "-fa off", phase: "both", holds: ({ fa }) => !fa },
];

/** Makes a whole pp512 and tg128 request `gain` times as fast, through the plant's phase alone. */
export function plantedPhysics({ phase, holds }: Plant, gain: number): Physics {
  const whole = REQUEST_SECONDS.prompt + REQUEST_SECONDS.generation;
  const factor = 1 - (whole - whole / gain) / (phase === "both" ? whole : REQUEST_SECONDS[phase]);
  return (world, work) => {
    const helped = holds(work.settings) && (phase === "both" || phase === work.phase);
    return flatPhysics(world, work) * (helped ? factor : 1);
  };
}
