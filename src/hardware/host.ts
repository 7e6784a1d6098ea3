import type { SystemFacts, Target } from "../system/target/target.ts";
import type { Host } from "./hardware.ts";

/** The CPU and the RAM. On Linux it only reads files. */
export async function detectHost(target: Target, signal?: AbortSignal): Promise<Host> {
  const basic = target.system().then((system) => basicHost(target.arch, system));
  // It is awaited only once the probe has loaded.
  basic.catch(() => {});
  const context = { target, signal, warnings: [] };
  switch (target.platform) {
    case "linux":
    case "android":
      return (await import("./linux.ts")).probeLinux(target, basic);
    case "darwin":
      return (await import("./macos.ts")).probeMacos(context, await basic);
    case "win32":
      return (await import("./windows.ts")).probeWindows(context, await basic);
    default:
      return basic;
  }
}

/** What Node reports on every system. Each probe adds to it. */
function basicHost(arch: string, system: SystemFacts): Host {
  const usableThreads = Math.max(1, Math.min(system.allowedCpus, system.logicalCpus));
  return {
    cpu: {
      // Node's word for a CPU that it cannot name.
      name: system.cpuName === "unknown" ? null : system.cpuName,
      arch,
      physicalCores: null,
      logicalCpus: system.logicalCpus,
      coreKinds: [],
      usableThreads,
      limitedBy: usableThreads < system.logicalCpus ? "affinity" : null,
      simd: null,
      numaNodes: null,
    },
    memory: { totalBytes: system.totalMemoryBytes, availableBytes: null, limitBytes: null },
    warnings: [],
  };
}
