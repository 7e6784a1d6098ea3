import type { Target } from "../../system/target/target.ts";
import type { Engine } from "../engine.ts";
import type { ServerDialect } from "../llama/dialect.ts";
import { serverArgs } from "../llama/server-command.ts";
import type { EmbeddedBuild } from "./build.ts";
import { describeEmbedded } from "./description.ts";
import { performEmbedded } from "./phased.ts";
import { EmbeddedSession } from "./session.ts";

/** The llama-server of the llama.cpp release that node-llama-cpp holds. */
const SERVER: ServerDialect = {
  flags: ["--load-mode"],
  faValue: true,
  faByDefault: true,
  fits: true,
  bufferVerbosity: null,
  slots: 4,
  defaultAmb: 0,
  promptCacheMiB: 0,
};

/** node-llama-cpp, in a worker process. */
export function embeddedEngine(target: Target, build: EmbeddedBuild): Engine {
  const mayOffload = (build.facts.devices?.length ?? 0) > 0;
  return {
    ...describeEmbedded(build),
    open: (model, prompt) => new EmbeddedSession(target, model, prompt),
    perform: performEmbedded,
    serverCommand: (model, launch) => [
      "llama-server",
      ...serverArgs(model.summary.path, launch, SERVER, mayOffload),
    ],
  };
}
