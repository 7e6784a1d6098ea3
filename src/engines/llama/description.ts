import { MIB } from "../../system/units.ts";
import type { Model } from "../../model/model.ts";
import type { EngineDescription } from "../engine.ts";
import { SERVER_DEFAULTS, type Settings, SPLIT_MODES } from "../settings.ts";
import type { Build } from "./build.ts";

export function describeLlama(
  { facts, bench, server }: Build,
  fallbackThreads: number,
): EngineDescription {
  const defaults = (model: Model): Settings => {
    const threads = bench.defaultThreads ?? fallbackThreads;
    const fusable = facts.settings.includes("fmoe") && model.summary.experts > 0;
    return {
      ...SERVER_DEFAULTS,
      fa: server.faByDefault,
      threads,
      threadsBatch: threads,
      fmoe: fusable ? server.flags.includes("--no-fused-moe") : null,
      rtr: facts.settings.includes("rtr") ? false : null,
      amb: facts.settings.includes("amb") ? server.defaultAmb : null,
    };
  };
  return {
    facts,
    traits: {
      instrument: facts.server ? "llama-server" : "llama-bench",
      placesItself: server.fits && facts.server !== null,
      // The output layer moved to the front of the queue together with --fit.
      outputFirst: server.fits,
      slots: server.slots,
      promptCacheBytes: server.promptCacheMiB * MIB,
      promptDepth: bench.flags.includes("-d"),
      splitModes: SPLIT_MODES.filter((mode) => bench.splitModes.includes(mode)),
    },
    defaults,
  };
}
