import type { Cpu } from "../../hardware/hardware.ts";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import { MIB } from "../../system/units.ts";
import { mapFiles } from "../drafting.ts";
import type { Engine, Launch } from "../engine.ts";
import { SERVER_DEFAULTS, SETTINGS, type Settings } from "../settings.ts";
import { SPLIT_MODES } from "../setting-table.ts";
import { rpcArgs, serverArgs, serverOnlySettings, usualValue } from "./arguments.ts";
import { planJobs } from "./bench-jobs.ts";
import { serverArgv } from "./programs.ts";
import type { Build } from "./build.ts";
import { requiringDrafters } from "./draft-watch.ts";

/** A build of llama.cpp or ik_llama.cpp: llama-server serves, and llama-bench probes. */
export function llamaEngine(target: Target, build: Build, cpu: Cpu): Engine {
  const { facts, bench, server } = build;
  // Without a server to run it, --fit's choice is unknown, and ours is what was measured.
  const fits = server.fits && facts.server !== null;
  // Seen in v0.4.0, the first of the tested builds with this flag.
  const recentBuffers = server.flags.includes("--spec-synth-len");
  const serverCommand = (model: Model, { settings, implied, ...rest }: Launch): string[] => {
    const drafting = mapFiles(settings.drafting ?? [], (file) => target.resolve(file));
    const launch = {
      ...rest,
      settings: { ...settings, drafting },
      // Nobody has seen what another build's server would choose.
      implied: facts.server ? implied : undefined,
    };
    return [
      ...serverArgv(facts.server ?? "llama-server"),
      ...rpcArgs(build.rpc),
      ...serverArgs(model.summary.path, launch, { ...server, fits }, facts.devices?.length !== 0),
    ];
  };
  const defaults = (model: Model): Settings => {
    const threads = bench.defaultThreads ?? cpu.physicalCores ?? cpu.usableThreads;
    const own = facts.settings
      .filter((name) => SETTINGS[name].needs !== "experts" || model.summary.experts > 0)
      .map((name) => [name, usualValue(name, server)]);
    return { ...SERVER_DEFAULTS, ...Object.fromEntries(own), threads, threadsBatch: threads };
  };
  return {
    facts,
    traits: {
      placesItself: fits,
      // The output layer moved to the front of the queue together with --fit.
      outputFirst: server.fits,
      // llama.cpp from before that also keeps a V cache for latent attention.
      latentValues: !server.fits && !bench.ik,
      fewLogits: recentBuffers,
      recentBuffers,
      slots: server.slots,
      promptCacheBytes: server.promptCacheMiB * MIB,
      checkpoints: server.checkpoints ?? 0,
      draftKinds: server.drafting?.kinds ?? [],
      draftLength: server.draftLength,
      splitModes: SPLIT_MODES.filter((mode) => bench.splitModes.includes(mode)),
    },
    serving: facts.server
      ? { instrument: "llama-server", runsCommand: true, savesCaches: true }
      : null,
    probing: {
      instrument: "llama-bench",
      promptDepth: bench.flags.includes("-d"),
      keepsModel: false,
      warmsUpInFull: bench.ik,
      accepts: (settings) => serverOnlySettings(settings, server).length === 0,
      loads: (probes) => planJobs(probes, bench).map((job) => job.probes),
    },
    defaults,
    async open(model, options) {
      const { llamaSession } = await import("./session.ts");
      const argv = (launch: Launch): string[] => serverCommand(model, launch);
      return requiringDrafters(
        llamaSession({ target: options?.target ?? target, build, model, argv }),
      );
    },
    serverCommand,
    scorer: async (signal) =>
      (await import("./perplexity.ts")).perplexityScorer(target, build, signal),
  };
}
