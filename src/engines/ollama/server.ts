/** Starts a private Ollama, with a home and a store of its own, and loads the model. */
import { join } from "node:path";
import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import type { Failed, Limits } from "../engine.ts";
import { untilReady, EngineProcess } from "../engine-process.ts";
import type { TextServer } from "../text-endpoint.ts";
import type { OllamaBuild } from "./build.ts";
import { OllamaClient } from "./client.ts";
import { type Chosen, OllamaLog } from "./log.ts";
import type { Spelled } from "./spelling.ts";
import { importFile, linkStored, PRIVATE_NAME, type Stored } from "./store.ts";
import { untilLogged } from "../engine-log.ts";

export interface ServerPlan extends Spelled {
  target: Target;
  build: OllamaBuild;
  model: Model;
  stored: Stored | null;
  limits: Limits;
}

export type RunningOllama = TextServer & { log: OllamaLog; chosen: Chosen };

const LOG_WAIT_MS = 2000;
const UNLOAD_MS = 15_000;

export async function startOllama(plan: ServerPlan): Promise<RunningOllama | Failed> {
  const { target, build, model, stored, limits } = plan;
  const [home, tunnel] = await Promise.all([target.scratch(), target.forward()]);
  const store = join(home.path, "models");
  const env = {
    ...plan.variables,
    OLLAMA_HOST: `127.0.0.1:${tunnel.port}`,
    OLLAMA_MODELS: store,
    OLLAMA_NO_CLOUD: "1",
    OLLAMA_NOPRUNE: "1",
    OLLAMA_KEEP_ALIVE: "-1",
    // At this level it logs what came from the cache, and no text.
    OLLAMA_DEBUG: "1",
    OLLAMA_DEBUG_LOG_REQUESTS: undefined,
    HOME: home.path,
    USERPROFILE: home.path,
    // A GPU's compiled kernels stay where they are, or each start would compile them again.
    XDG_CACHE_HOME: target.env.XDG_CACHE_HOME ?? join(target.homeFolder, ".cache"),
    CUDA_CACHE_PATH: target.env.CUDA_CACHE_PATH ?? join(target.homeFolder, ".nv", "ComputeCache"),
  };
  const log = new OllamaLog();
  const client = new OllamaClient(tunnel.localPort, log, {
    model: PRIVATE_NAME,
    options: plan.options,
  });
  const startedMs = performance.now();
  const server = new EngineProcess<never>(
    target,
    { argv: [build.facts.id, "serve"], env },
    () => undefined,
    (line) => log.add(line),
  );
  let loaded = false;
  const stop = async (): Promise<void> => {
    // A runner that is killed with its server may hold the GPU's memory into the next start.
    if (loaded && log.devices.length > 0 && !server.exit) {
      void client.keep(0).catch(() => {});
      await untilLogged(() => log.runnerStopped || server.exit !== null, UNLOAD_MS);
    }
    await server.stop();
    await Promise.all([tunnel.release(), home.release()]);
  };
  try {
    const ready = await server.within(limits.loadTimeoutMs, limits.signal, async () => {
      await untilReady(
        () => client.isReady(),
        () => server.exit !== null,
      );
      if (stored) await linkStored(target, store, stored);
      else await importFile(target, store, model, build.runsLlamaServer ? null : client);
      await client.keep(-1);
      await untilLogged(() => log.chosen !== null, LOG_WAIT_MS);
      if (!log.chosen)
        throw new Error(
          "Ollama's log does not say how it loaded the model, so this version cannot be measured.",
        );
      return log.chosen;
    });
    if ("failure" in ready) return ready;
    loaded = true;
    server.log.forgetErrors();
    return {
      log,
      chosen: ready.value,
      loadSeconds: (performance.now() - startedMs) / 1000,
      report: () => (log.ownRunner ? log.report() : server.log.report()),
      chat: (request) => client.chat(request),
      continueText: (request) => client.continueText(request),
      within: (timeoutMs, work) => server.within(timeoutMs, limits.signal, work),
      stop,
    };
  } finally {
    if (!loaded) await stop();
  }
}
