import type { Model } from "../../model/model.ts";
import type { Target } from "../../system/target/target.ts";
import type { Engine, Launch, Session } from "../engine.ts";
import { type Build, rpcArgs } from "./build.ts";
import { describeLlama } from "./description.ts";
import { performInBench, performInServer } from "./phased.ts";
import { serverArgs } from "./server-command.ts";
import { LlamaSession } from "./session.ts";

/** A build of llama.cpp or ik_llama.cpp: llama-bench screens, and llama-server does the rest. */
export function llamaEngine(target: Target, build: Build, fallbackThreads: number): Engine {
  const { facts, server } = build;

  const serverCommand = (model: Model, launch: Launch): string[] => {
    const mayOffload = facts.devices?.length !== 0;
    // Without a server to run it, --fit's choice is unknown, and ours is what was measured.
    const dialect = { ...server, fits: server.fits && facts.server !== null };
    const args = serverArgs(model.summary.path, launch, dialect, mayOffload);
    return [facts.server ?? "llama-server", ...rpcArgs(build.rpc), ...args];
  };

  const open = (model: Model, prompt?: readonly number[]): Session => {
    const argv = (launch: Launch): string[] => serverCommand(model, launch);
    return new LlamaSession({
      target,
      build,
      model,
      argv,
      benchArgs: [],
      screeningCtx: null,
      prompt,
    });
  };

  return {
    ...describeLlama(build, fallbackThreads),
    open,
    perform: (performance) => {
      const { model, request } = performance;
      if (!facts.server) return performInBench(build, target, performance);
      return performInServer(build, serverCommand(model, request.launch), performance);
    },
    serverCommand,
  };
}
