import type { Warning } from "../system/events.ts";
import type { Target } from "../system/target/target.ts";
import { probeAmdSmi } from "./amd-smi.ts";
import { probeMacGpus } from "./apple.ts";
import { probeDrm } from "./drm.ts";
import { mergeReports, type GpuReport } from "./gpu-report.ts";
import type { Hardware } from "./hardware.ts";
import { detectHost } from "./host.ts";
import { probeNvidia } from "./nvidia.ts";
import type { ProbeContext } from "./probe.ts";
import { probeRocmSmi } from "./rocm-smi.ts";
import { probeSycl } from "./sycl.ts";
import { probeVulkan } from "./vulkan.ts";
import { probeWindowsGpus } from "./windows.ts";

type GpuProbe = (context: ProbeContext) => Promise<GpuReport[]>;

/** The CPU, the RAM and every GPU. A probe that fails gives a warning; only an abort rejects. */
export async function detectHardware(
  target: Target,
  signal?: AbortSignal,
): Promise<{ hardware: Hardware; warnings: Warning[] }> {
  signal?.throwIfAborted();
  const context: ProbeContext = { target, signal, warnings: [] };
  const [{ cpu, memory, warnings }, { release }, lists] = await Promise.all([
    detectHost(target, signal),
    target.system(),
    Promise.all(gpuProbes(target.platform).map((probe) => probe(context))),
  ]);
  const gpus = mergeReports(lists);
  const named = target.remote && { target: target.remote.name };
  return {
    hardware: { system: { platform: target.platform, release, ...named }, cpu, memory, gpus },
    warnings: [...warnings, ...context.warnings],
  };
}

/** Most trusted first. */
function gpuProbes(platform: NodeJS.Platform): GpuProbe[] {
  if (platform === "darwin") return [probeMacGpus];
  if (platform === "win32") return [probeNvidia, probeVulkan, probeWindowsGpus, probeSycl];
  return [probeNvidia, probeAmd, ({ target }) => probeDrm(target), probeVulkan, probeSycl];
}

async function probeAmd(context: ProbeContext): Promise<GpuReport[]> {
  const gpus = await probeAmdSmi(context);
  return gpus.length > 0 ? gpus : probeRocmSmi(context);
}
