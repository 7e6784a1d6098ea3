/** node-llama-cpp, which comes with llamatach, in a worker process. */
import { fileURLToPath } from "node:url";
import { distFolder, needWorkers } from "../../system/target/worker.ts";
import type { EngineFamily } from "../family.ts";
import type { EmbeddedBuild } from "./build.ts";
import { EMBEDDED_SETTINGS } from "./spelling.ts";

export const EMBEDDED = "embedded";
export const OR_A_BUILD = "Or give --engine the folder of a llama.cpp build there.";

export const embedded: EngineFamily<EmbeddedBuild> = {
  owns: (spec) => spec.toLowerCase() === EMBEDDED,
  title: () => "the embedded engine",
  settings: EMBEDDED_SETTINGS,
  takesRpc: false,
  bundled: {
    library: "node-llama-cpp",
    ggmlFolders: async (target) => (await import("./build.ts")).ggmlFolders(target),
  },

  async locate(target) {
    needWorkers(target, "The embedded engine", OR_A_BUILD);
    return EMBEDDED;
  },

  files: async (target) => [
    target.remote
      ? `${distFolder(target)}engines/embedded/worker.js`
      : fileURLToPath(import.meta.resolve("node-llama-cpp")),
  ],

  inspect: async (target, _id, { cpu, signal }) =>
    (await import("./build.ts")).inspectEmbedded(target, (await cpu).simd, signal),

  open: async (target, build) => (await import("./engine.ts")).embeddedEngine(target, build),
};
