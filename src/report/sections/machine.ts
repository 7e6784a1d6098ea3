/** The hardware's fingerprint, in words. */

import { formatBytes } from "../../system/units.ts";
import { counted } from "../../system/wording.ts";
import type { Device } from "../../engines/engine.ts";
import type { Cpu, Gpu, Hardware, Memory } from "../../hardware/hardware.ts";
import { fieldList, listed, type Section, section } from "../document/document.ts";
import { simdList } from "../wording.ts";

const LIMITS = { affinity: "the affinity mask", cgroup: "the cgroup's quota" } as const;

export function machineSection(hardware: Hardware): Section {
  return section("Machine", [fieldList(hardwareRows(hardware))]);
}

export function hardwareRows({ system, cpu, memory, gpus }: Hardware): [string, string][] {
  const limit = cpu.limitedBy && `limited by ${LIMITS[cpu.limitedBy]}`;
  const cards = gpus.map((gpu, index): [string, string] => [
    gpus.length > 1 ? `GPU ${index}` : "GPU",
    gpuLine(gpu),
  ]);
  return [
    ...(system.target ? [["Target", system.target] as [string, string]] : []),
    ["System", `${system.platform} ${system.release}, ${cpu.arch}`],
    ["CPU", cpu.name ?? "unknown"],
    ["Cores", cores(cpu)],
    ["Threads", listed([`${cpu.usableThreads} usable`, limit])],
    ["SIMD", simdList(cpu.simd)],
    ["RAM", ram(memory)],
    ...(cards.length > 0 ? cards : [["GPU", "none found"] as [string, string]]),
  ];
}

export function deviceLine(device: Device): string {
  return listed([`${device.name}: ${device.description}`, ...memoryParts(device)]);
}

function cores({ physicalCores, logicalCpus, coreKinds, numaNodes }: Cpu): string {
  const kinds = coreKinds.map((kind) => `${kind.cores} ${kind.name}`);
  return listed([
    physicalCores !== null &&
      `${physicalCores} physical${kinds.length > 1 ? ` (${kinds.join(", ")})` : ""}`,
    `${logicalCpus} logical`,
    numaNodes !== null && numaNodes > 1 && counted(numaNodes, "NUMA node"),
  ]);
}

function ram({ totalBytes, availableBytes, limitBytes }: Memory): string {
  return listed([
    formatBytes(totalBytes),
    limitBytes !== null && `limited to ${formatBytes(limitBytes)}`,
    availableBytes !== null && `${formatBytes(availableBytes)} available`,
  ]);
}

function gpuLine(gpu: Gpu): string {
  return listed([
    gpu.name,
    gpu.cores !== null && `${gpu.cores} cores`,
    ...memoryParts(gpu),
    gpu.unified && "shared with the CPU",
    gpu.driver && `driver ${gpu.driver}`,
    gpu.runtime,
  ]);
}

function memoryParts({ memoryBytes, freeBytes }: Gpu | Device): (string | false)[] {
  return [
    memoryBytes !== null && formatBytes(memoryBytes),
    freeBytes !== null && `${formatBytes(freeBytes)} free`,
  ];
}
