import { modelRoofline } from "../../../measure/model-roofline.ts";
import type { Timing } from "../../../measure/placement.ts";
import { amdSmiBytesPerSecond } from "../../../hardware/amd-smi.ts";
import type { Bandwidth, Unknown } from "../../../hardware/bandwidth.ts";
import { cpuCacheBytes } from "../../../hardware/cpu-cache.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import type { Roofline } from "../../../hardware/roofline.ts";
import type { Target } from "../../../system/target/target.ts";
import type { DoctorOptions } from "../options.ts";
import { timeMemory } from "./examination.ts";

/** RAM is timed on every usable thread, since tuning may choose any number of them. */
export async function limitOf(
  target: Target,
  timing: Timing,
  hardware: Hardware,
  options: DoctorOptions,
): Promise<{ roofline: Roofline; bandwidth: Bandwidth | null }> {
  const { signal, gpuBytesPerSecond } = options;
  const probes: (Bandwidth | Unknown)[] = [];
  const amd = hardware.gpus.length > 0 && hardware.gpus.every(({ vendor }) => vendor === "amd");
  const roofline = await modelRoofline(timing, {
    hardware,
    cpuCacheBytes: await cpuCacheBytes(target, signal),
    ram: async () => (probes[0] ??= await timeMemory(target, hardware, options)),
    reportedBytesPerSecond: amd
      ? await amdSmiBytesPerSecond({ target, signal, warnings: [] })
      : null,
    givenBytesPerSecond: gpuBytesPerSecond,
  });
  const [ram] = probes;
  return { roofline, bandwidth: ram && !("unknown" in ram) ? ram : null };
}
