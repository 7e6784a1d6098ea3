import type { SystemFacts, Target } from "../system/target/target.ts";
import type { Host } from "./host-facts.ts";

/** The CPU and the RAM. On Linux it only reads files. */
export async function detectHost(target: Target, signal?: AbortSignal): Promise<Host> {
  const basic = target.system().then((system) => basicHost(target.arch, system));
  // It is awaited only once the probe has loaded.
  basic.catch(() => {});
  switch (target.platform) {
    case "linux":
    case "android":
      return (await import("./linux.ts")).probeLinux(target, basic);
    case "darwin":
      return (await import("./macos.ts")).probeMacos(target, await basic, signal);
    case "win32":
      return (await import("./windows.ts")).probeWindows(target, await basic, signal);
    default:
      return basic;
  }
}

/** What every system says unasked. Each probe improves on it. */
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
