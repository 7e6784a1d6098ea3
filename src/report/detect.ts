import { formatBytes } from "../core/units.ts";
import type { Device, EngineFacts } from "../engines/engine.ts";
import type { Cpu, Gpu, Memory } from "../hardware/hardware.ts";
import type { Detection } from "../runs/facts.ts";
import { fields, page, printable, type Style, wrap } from "./layout.ts";
import { counted, warningLines } from "./wording.ts";

export function renderDetection(detection: Detection, style: Style): string {
  const { system, cpu, memory, gpus } = detection.hardware;
  const limit = { affinity: "the affinity mask", cgroup: "the cgroup's quota" };
  return page([
    fields([
      ["System", `${system.platform} ${system.release}, ${cpu.arch}`],
      ["CPU", cpu.name ?? "unknown"],
      ["Cores", cores(cpu)],
      [
        "Threads",
        `${cpu.usableThreads} usable${cpu.limitedBy ? `, limited by ${limit[cpu.limitedBy]}` : ""}`,
      ],
      ["SIMD", simdList(cpu.simd)],
      ["RAM", ram(memory)],
      ["GPU", gpus.map(gpuLine).join("\n") || "none found"],
    ]),
    ...detection.engines.map((facts) => engineLines(facts, style)),
    detection.install ? wrap(`No llama-server was found. ${detection.install}`) : [],
    warningLines(detection.warnings, style),
  ]);
}

export function simdList(features: readonly string[] | null): string {
  return features === null ? "unknown" : features.join(" ") || "none";
}

function cores({ physicalCores, logicalCpus, coreKinds, numaNodes }: Cpu): string {
  const kinds = coreKinds.map((kind) => `${kind.cores} ${kind.name}`);
  const physical = `${physicalCores} physical${kinds.length > 1 ? ` (${kinds.join(", ")})` : ""}`;
  const numa = numaNodes !== null && numaNodes > 1 && counted(numaNodes, "NUMA node");
  return [physicalCores !== null && physical, `${logicalCpus} logical`, numa]
    .filter(Boolean)
    .join(", ");
}

function ram({ totalBytes, availableBytes, limitBytes }: Memory): string {
  return [
    formatBytes(totalBytes),
    limitBytes !== null && `limited to ${formatBytes(limitBytes)}`,
    availableBytes !== null && `${formatBytes(availableBytes)} available`,
  ]
    .filter(Boolean)
    .join(", ");
}

function gpuLine(gpu: Gpu): string {
  return [
    gpu.name,
    gpu.cores !== null && `${gpu.cores} cores`,
    ...memoryParts(gpu),
    gpu.unified && "shared with the CPU",
    gpu.driver && `driver ${gpu.driver}`,
    gpu.runtime,
  ]
    .filter(Boolean)
    .join(", ");
}

function memoryParts({ memoryBytes, freeBytes }: Gpu | Device): string[] {
  return [
    memoryBytes === null ? [] : formatBytes(memoryBytes),
    freeBytes === null ? [] : `${formatBytes(freeBytes)} free`,
  ].flat();
}

function engineLines(facts: EngineFacts, style: Style): string[] {
  const { kind, version, commit, devices } = facts;
  const embedded = kind === "embedded";
  const identity = [
    `${embedded ? "llama.cpp" : kind} ${version ?? "of unknown version"}`,
    commit && `commit ${commit}`,
    embedded && "in node-llama-cpp",
  ];
  const deviceLines = devices?.map((device) =>
    [`${device.name}: ${device.description}`, ...memoryParts(device)].join(", "),
  );
  return [
    style.bold(printable(`Engine ${facts.id}`)),
    ...fields([
      ["  Build", identity.filter(Boolean).join(", ")],
      ["  Server", !embedded && (facts.server ?? "none beside it")],
      [
        "  Devices",
        deviceLines ? deviceLines.join("\n") || "CPU only" : "unknown until a model loads",
      ],
      ["  SIMD", simdList(facts.simd)],
      ["  Unused", facts.unusedSimd?.join(" ") ?? null],
    ]),
  ];
}
