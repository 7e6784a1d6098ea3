import { amountOf, numberOf, parseFields, textOf } from "./fields.ts";
import {
  type MemoryPool,
  type GpuReport,
  gpuReport,
  vendorInName,
  vendorOf,
} from "./gpu-report.ts";
import { askTool, type ProbeContext } from "./probe.ts";

export async function probeVulkan(context: ProbeContext): Promise<GpuReport[]> {
  // Not --summary, which leaves out the memory.
  return (await askTool(context, { name: "vulkaninfo" }, [], parseVulkaninfo)) ?? [];
}

/** Software devices, such as llvmpipe, are no GPUs. */
export function parseVulkaninfo(output: string): GpuReport[] | null {
  const blocks = output.split(/^GPU\d+:\s*$/m).slice(1);
  if (blocks.length === 0) return null;
  const devices = blocks.map((block) => ({ block, fields: parseFields(block, "=") }));
  // A card with two drivers installed is listed under each; only the first is used.
  const driverOf = (fields: ReadonlyMap<string, string>): string | undefined =>
    devices
      .find((other) =>
        ["vendorID", "deviceID"].every((id) => other.fields.get(id) === fields.get(id)),
      )
      ?.fields.get("driverID");
  return devices
    .filter(({ fields }) => fields.get("deviceType")?.endsWith("_GPU"))
    .filter(({ fields }) => fields.get("driverID") === driverOf(fields))
    .map(({ block, fields }) => gpuOfDevice(fields, largestLocalHeap(block)));
}

function gpuOfDevice(fields: ReadonlyMap<string, string>, heap: MemoryPool | null): GpuReport {
  const name = textOf(fields.get("deviceName"));
  const byId = vendorOf(numberOf(fields.get("vendorID")));
  const unified = fields.get("deviceType") === "PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU";
  // apiVersion = 1.3.302 (4206894), or in older versions 4206894 (1.3.302)
  const version = /\d+\.\d+/.exec(fields.get("apiVersion") ?? "")?.[0];
  return gpuReport(byId === "other" ? vendorInName(name ?? "") : byId, {
    name,
    deviceId: numberOf(fields.get("deviceID")),
    unified,
    [unified ? "shared" : "dedicated"]: heap,
    driver: textOf(fields.get("driverInfo")),
    runtime: version === undefined ? null : `Vulkan ${version}`,
  });
}

function largestLocalHeap(block: string): MemoryPool | null {
  const heaps = block
    .split(/memoryHeaps\[\d+\]:/)
    .slice(1)
    .filter((heap) => heap.includes("MEMORY_HEAP_DEVICE_LOCAL_BIT"))
    .map((heap) => {
      // size   = 17163091968 (0x3ff000000) (15.98 GiB)
      const fields = parseFields(heap, "=");
      return {
        totalBytes: amountOf(fields.get("size"), 1) ?? 0,
        freeBytes: amountOf(fields.get("budget"), 1),
      };
    });
  const [largest] = heaps.sort((one, other) => other.totalBytes - one.totalBytes);
  return largest?.totalBytes ? largest : null;
}
