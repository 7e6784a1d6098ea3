import { GIB, MIB } from "../system/units.ts";
import { amountOf, jsonOf, numberOf, recordsOf, textOf } from "./fields.ts";
import { recordOf } from "../system/text-file.ts";
import { type MemoryPool, poolOf, type GpuReport, gpuReport, vendorInName } from "./gpu-report.ts";
import { SYSCTL } from "./macos.ts";
import { askTool, type ProbeContext, runTool, type Tool } from "./probe.ts";

const PROFILER: Tool = { name: "system_profiler", usualPath: "/usr/sbin/system_profiler" };
const OSASCRIPT: Tool = { name: "osascript", usualPath: "/usr/bin/osascript" };
/** The figure that llama.cpp's Metal backend takes as the device's memory. */
const METAL_BUDGET_SCRIPT = [
  'ObjC.import("CoreGraphics");',
  'ObjC.import("Metal");',
  'ObjC.bindFunction("MTLCreateSystemDefaultDevice", ["id", []]);',
  "$.MTLCreateSystemDefaultDevice().recommendedMaxWorkingSetSize",
].join(" ");

export async function probeMacGpus(context: ProbeContext): Promise<GpuReport[]> {
  const [gpus, budget] = await Promise.all([
    askTool(context, PROFILER, ["SPDisplaysDataType", "-json"], parseDisplays),
    metalBudget(context),
  ]);
  return (gpus ?? []).map((gpu) => (gpu.vendor === "apple" ? { ...gpu, shared: budget } : gpu));
}

/** Both sources are optional: Intel Macs and older systems lack one or the other. */
async function metalBudget(context: ProbeContext): Promise<MemoryPool | null> {
  const [[metal], [wired]] = await Promise.all([
    runTool(context, OSASCRIPT, ["-l", "JavaScript", "-e", METAL_BUDGET_SCRIPT]),
    // 0 unless the user has set a limit.
    runTool(context, SYSCTL, ["-n", "iogpu.wired_limit_mb"]),
  ]);
  return poolOf(numberOf(metal?.stdout) || amountOf(wired?.stdout, MIB), null);
}

function parseDisplays(output: string): GpuReport[] | null {
  const gpus = recordsOf(recordOf(jsonOf(output)).SPDisplaysDataType)?.flatMap((entry) => {
    const name = textOf(entry.sppci_model);
    if (name === null) return [];
    const vendor = vendorInName(name);
    const shared = sizeOf(entry.spdisplays_vram_shared);
    return gpuReport(vendor, {
      name,
      unified: vendor === "apple" || shared !== null,
      dedicated: sizeOf(entry.spdisplays_vram),
      shared,
      runtime: metalOf(entry),
      cores: numberOf(entry.sppci_cores),
    });
  });
  return gpus ?? null;
}

function metalOf(entry: Record<string, unknown>): string | null {
  const support = textOf(entry.spdisplays_mtlgpufamilysupport) ?? "";
  const version = /^spdisplays_metal(\d+)$/.exec(support)?.[1];
  if (version !== undefined) return `Metal ${version}`;
  return Object.keys(entry).some((key) => /^spdisplays_(metal|mtl)/.test(key)) ? "Metal" : null;
}

/** From `8 GB` or `1536 MB`. */
function sizeOf(value: unknown): MemoryPool | null {
  const text = textOf(value) ?? "";
  return poolOf(amountOf(text, text.endsWith("GB") ? GIB : MIB), null);
}
