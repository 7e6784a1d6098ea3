import { createRequire } from "node:module";
import { join } from "node:path";
import { distFolder } from "../../system/target/worker.ts";
import { WorkError } from "../../system/errors.ts";
import { simdFromSystemInfo, unusedSimd } from "../../hardware/simd.ts";
import type { Target } from "../../system/target/target.ts";
import type { EngineFacts } from "../engine.ts";
import { installHint } from "../install-hint.ts";
import type { Inspection } from "../family.ts";
import { EMBEDDED_SETTINGS } from "./spelling.ts";
import { WorkerClient } from "./worker-client.ts";

export interface EmbeddedBuild extends Inspection {
  facts: EngineFacts;
  defaultThreads: number;
}

/** node-llama-cpp tests each of its GPU builds in a process of its own before it picks one. */
const START_TIMEOUT_MS = 120_000;

export async function inspectEmbedded(
  target: Target,
  cpuSimd: string[] | null,
  signal?: AbortSignal,
): Promise<EmbeddedBuild> {
  const worker = new WorkerClient(target);
  const answer = await worker
    .call("facts", {}, { timeoutMs: START_TIMEOUT_MS, signal, last: true })
    .finally(() => worker.stop());
  if ("failure" in answer) {
    const message = `The embedded engine does not start here. ${answer.failure.message}`;
    throw new WorkError("engine-broken", message, await installHint(target));
  }
  const { release, systemInfo, devices, defaultThreads } = answer.value;
  return {
    facts: {
      id: "embedded",
      kind: "embedded",
      version: release,
      // node-llama-cpp records only the release's tag.
      commit: null,
      server: null,
      devices,
      simd: simdFromSystemInfo(systemInfo),
      unusedSimd: cpuSimd && unusedSimd(cpuSimd, systemInfo),
      // That release's Windows libraries keep every variable on the stack, and inline nothing.
      debugBuild: target.platform === "win32" && release === "v0.4.0",
      settings: EMBEDDED_SETTINGS,
    },
    defaultThreads,
    warnings: [],
  };
}

const SYSTEMS: Readonly<Record<string, string>> = { darwin: "mac", win32: "win" };

/** node-llama-cpp keeps its CPU build in a package for each system. */
export async function ggmlFolders(target: Target): Promise<string[]> {
  const { platform, arch } = target;
  const system = `${SYSTEMS[platform] ?? platform}-${arch === "arm" ? "armv7l" : arch}`;
  const name = system === "mac-arm64" ? "mac-arm64-metal" : system;
  const roots = createRequire(distFolder(target)).resolve.paths("node-llama-cpp") ?? [];
  const inner = join("@node-llama-cpp", name, "bins", name);
  const hosts = await target
    .stat(roots.map((root) => join(root, "node-llama-cpp")))
    .catch(() => []);
  // npm puts it beside or inside its host, and pnpm beside the host's real folder.
  const folders = hosts.flatMap((host) =>
    host ? [join(host.realPath, "node_modules", inner), join(host.realPath, "..", inner)] : [],
  );
  return [...folders, ...roots.map((root) => join(root, inner))];
}
