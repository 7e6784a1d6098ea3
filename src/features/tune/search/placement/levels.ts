/** The steps by which a model leaves the devices. */

import type { Settings } from "../../../../engines/settings.ts";
import { expertLayers } from "../../../../model/memory.ts";
import type { Pins } from "../pins.ts";
import type { Deployment } from "../problem.ts";

export type OffloadLevel = Pick<Settings, "ngl" | "ncmoe">;

export function sameLevel(a: OffloadLevel, b: OffloadLevel | undefined): boolean {
  return a.ngl === b?.ngl && a.ncmoe === b.ncmoe;
}

/** Ever less on the devices: experts leave first, since each token reads only a few of them. */
export function offloadLevels({ engine, model }: Deployment, pins: Pins): OffloadLevel[] {
  const layers = model.summary.layers + 1;
  const experts = engine.facts.settings.includes("ncmoe") ? expertLayers(model) : [];
  const ncmoe = (experts.at(-1) ?? -1) + 1;
  const levels = [
    { ngl: layers, ncmoe: 0 },
    ...experts.map((layer) => ({ ngl: layers, ncmoe: layer + 1 })),
    ...Array.from({ length: layers - 1 }, (_, step) => ({ ngl: layers - 1 - step, ncmoe })),
    // These experts are on the CPU with their layers, and need no flag.
    { ngl: 0, ncmoe: 0 },
  ];
  return levels
    .filter((level) => !pins.ngl || level.ngl === layers)
    .map((level) => ({
      ngl: pins.ngl ?? level.ngl,
      ncmoe: pins.ncmoe ?? (pins.ngl === 0 ? 0 : level.ncmoe),
    }))
    .filter((level, at, all) => !sameLevel(level, all[at - 1]));
}
