/** The steps by which a model leaves the devices. */

import type { Engine } from "../../../engines/engine.ts";
import type { Settings } from "../../../engines/settings.ts";
import { expertLayers } from "../../../model/memory.ts";
import type { Problem } from "./problem.ts";

export type Rung = Pick<Settings, "ngl" | "ncmoe">;

export function sameRung(a: Rung, b: Rung | undefined): boolean {
  return a.ngl === b?.ngl && a.ncmoe === b.ncmoe;
}

/** Ever less on the devices: experts leave first, since each token reads only a few of them. */
export function ladderOf({ model, pins }: Problem, engine: Engine): Rung[] {
  const all = model.summary.layers + 1;
  const experts = engine.facts.settings.includes("ncmoe") ? expertLayers(model) : [];
  const ncmoe = (experts.at(-1) ?? -1) + 1;
  const rungs = [
    { ngl: all, ncmoe: 0 },
    ...experts.map((layer) => ({ ngl: all, ncmoe: layer + 1 })),
    ...Array.from({ length: all - 1 }, (_, step) => ({ ngl: all - 1 - step, ncmoe })),
    // These experts are on the CPU with their layers, and need no flag.
    { ngl: 0, ncmoe: 0 },
  ];
  return rungs
    .filter((rung) => !pins.ngl || rung.ngl === all)
    .map((rung) => ({
      ngl: pins.ngl ?? rung.ngl,
      ncmoe: pins.ncmoe ?? (pins.ngl === 0 ? 0 : rung.ncmoe),
    }))
    .filter((rung, at, ladder) => !sameRung(rung, ladder[at - 1]));
}
