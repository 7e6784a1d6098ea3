import type { Settings } from "../../src/engines/settings.ts";
import { keepsMargin, trueLayout, type World } from "./memory.ts";

/** Every way to share `layers` layers among `devices` devices. */
export function splitsOf(layers: number, devices: number): number[][] {
  if (devices === 1) return [[layers]];
  return Array.from({ length: layers + 1 }, (_, first) =>
    splitsOf(layers - first, devices - 1).map((rest) => [first, ...rest]),
  ).flat();
}

/**
 * llama.cpp's `--fit`, which knows the true buffers but trusts the free memory that a device
 * reports. It moves experts to the CPU first and then layers, and fills the last device first.
 */
export function fit(
  world: World,
  settings: Settings,
  ctx: number,
  marginBytes: number,
  movesExperts: boolean,
): Settings {
  const { layers, experts } = world.model.summary;
  const devices = world.rig.gpus.length;
  const mostMoved = experts > 0 && movesExperts ? layers : 0;
  for (let step = 0; devices > 0 && step <= mostMoved + layers; step++) {
    const ncmoe = Math.min(step, mostMoved);
    const ngl = layers + 1 - (step - ncmoe);
    for (const split of [null, ...(devices > 1 ? splitsOf(ngl, devices) : [])]) {
      const placed = { ...settings, ngl, ncmoe, split };
      if (keepsMargin(world, trueLayout(world, placed, ctx), marginBytes)) return placed;
    }
  }
  return { ...settings, ngl: 0 };
}
