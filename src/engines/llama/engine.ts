import { WorkError } from "../../core/errors.ts";
import { MIB } from "../../core/units.ts";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../target/target.ts";
import type {
  Engine,
  Launch,
  Limits,
  Probe,
  ServeOutcome,
  ServeRequest,
  Session,
} from "../engine.ts";
import { medianSpeeds, sampleWorkload } from "../probes.ts";
import { SERVER_DEFAULTS, SPLIT_MODES, type Settings } from "../settings.ts";
import { BenchRunner } from "./bench-runner.ts";
import { type Build, rpcArgs } from "./build.ts";
import { serverArgs } from "./server-command.ts";
import { generateOnce, type ServerStart, serveOnce } from "./server-runner.ts";

/** A build of llama.cpp or ik_llama.cpp: llama-bench screens, and llama-server does the rest. */
export function llamaEngine(target: Target, build: Build, fallbackThreads: number): Engine {
  const { facts, bench, server } = build;

  const serverCommand = (model: Model, launch: Launch): string[] => {
    const mayOffload = facts.devices?.length !== 0;
    // Without a server to run it, --fit's choice is unknown, and ours is what was measured.
    const dialect = { ...server, fits: server.fits && facts.server !== null };
    const args = serverArgs(model.summary.path, launch, dialect, mayOffload);
    return [facts.server ?? "llama-server", ...rpcArgs(build.rpc), ...args];
  };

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

  const open = (model: Model): Session => {
    const runner = new BenchRunner(target, build, model);
    const start = (launch: Launch, limits: Limits): ServerStart => {
      if (facts.server)
        return { target, argv: serverCommand(model, launch), dialect: server, limits };
      const fix = "Put llama-server beside it, or use --engine embedded.";
      throw new WorkError("server-missing", `${facts.id} alone cannot write text.`, fix);
    };
    return {
      measure: (probes, limits) => runner.measure(probes, limits),
      serve: (request, limits) =>
        facts.server && !request.withoutServer
          ? serveOnce(start(request.launch, limits), model, request)
          : serveWithBench(runner, request, limits),
      generate: (request, limits) => generateOnce(start(request.launch, limits), request),
      release: () => runner.release(),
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
    open,
    serverCommand,
  };
}

async function serveWithBench(
  runner: BenchRunner,
  { launch, workload, checkMemory, timeoutMs }: ServeRequest,
  limits: Limits,
): Promise<ServeOutcome> {
  const { settings } = launch;
  const probe: Probe = {
    settings,
    phase: "generation",
    tokens: 1,
    depth: 0,
    repeats: 1,
    warmUp: true,
    timeoutMs,
  };
  const startedMs = performance.now();
  const loaded = checkMemory ? await runner.allocate(probe, launch.ctx, limits) : { report: null };
  if ("failure" in loaded) return loaded;
  const loadSeconds = (performance.now() - startedMs) / 1000;
  const sampled = await sampleWorkload(
    runner,
    { settings, workload, repeats: 1, timeoutMs },
    limits,
  );
  if ("failure" in sampled) return sampled;
  return { ...medianSpeeds(sampled), loadSeconds, report: loaded.report };
}
