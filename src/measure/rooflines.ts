/** The roofline of a tune's winner, or of a benchmark's result. */
import { modelRoofline } from "./model-roofline.ts";
import type { Timing } from "./placement.ts";
import type { Engine, Workload } from "../engines/engine.ts";
import { type Bandwidth, knownBandwidth, type Unknown } from "../hardware/bandwidth.ts";
import { cpuCacheBytes } from "../hardware/cpu-cache.ts";
import type { Hardware } from "../hardware/hardware.ts";
import type { Roofline } from "../hardware/roofline.ts";
import type { Model } from "../model/model.ts";
import type { Settings } from "../engines/settings.ts";
import type { Summary } from "./stats/summary.ts";
import type { Target } from "../system/target/target.ts";

export type RooflineOf = (
  engine: Engine,
  result: { settings: Settings; tg: Summary } & Pick<Timing, "memory">,
  timed: Workload,
) => Promise<Roofline>;

/** The tokens in the cache, on average, while it generates. Only a text's reply follows its prompt. */
export function generationDepth({ text, depth, promptTokens, genTokens }: Workload): number {
  return depth + (text ? promptTokens : 0) + genTokens / 2;
}

/** RAM is probed at most once, and only if the limit needs it and no earlier figure is kept. */
export function rooflines(
  target: Target,
  { model, hardware }: { model: Model; hardware: Hardware },
  signal: AbortSignal | undefined,
): RooflineOf {
  let probed: Promise<Bandwidth | Unknown> | undefined;
  const ram = (): Promise<Bandwidth | Unknown> =>
    (probed ??= knownBandwidth(target, { hardware, rounds: 4, signal }));
  return async ({ facts, traits: { outputFirst } }, { settings, tg, memory }, timed) => {
    const lengths = { ctx: timed.ctx, depth: generationDepth(timed) };
    return modelRoofline(
      { model, facts, outputFirst, settings, memory, ...lengths, tokensPerSecond: tg.median },
      { hardware, cpuCacheBytes: await cpuCacheBytes(target, signal), ram },
    );
  };
}
