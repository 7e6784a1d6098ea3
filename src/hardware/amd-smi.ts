import { GIB, KIB, MIB } from "../system/units.ts";
import { jsonOf, numberOf, recordsOf, textOf } from "./fields.ts";
import { recordOf } from "../system/text-file.ts";
import { isApuTarget, pciAddressOf, poolOf, type GpuReport, gpuReport } from "./gpu-report.ts";
import type { GpuUser } from "./hardware.ts";
import { askTool, type ProbeContext, readOutcome, runTool, type Tool } from "./probe.ts";

const AMD_SMI: Tool = { name: "amd-smi", usualPath: "/opt/rocm/bin/amd-smi" };
/** Its MB is 2^20 bytes. */
const UNITS: Readonly<Record<string, number>> = { B: 1, KB: KIB, MB: MIB, GB: GIB };

export async function probeAmdSmi(context: ProbeContext): Promise<GpuReport[]> {
  const [facts, usage] = await runTool(
    context,
    AMD_SMI,
    ["static", "--asic", "--bus", "--driver", "--vram", "--json"],
    ["metric", "--mem-usage", "--json"],
  );
  const parse = (output: string): GpuReport[] | null =>
    parseAmdSmiGpus(output, usage?.stdout ?? "");
  return readOutcome(context, AMD_SMI, facts, parse) ?? [];
}

export function findAmdSmiUsers(context: ProbeContext): Promise<GpuUser[] | null> {
  return askTool(context, AMD_SMI, ["process", "--json"], parseAmdSmiUsers);
}

/** The peak that the driver reports, if it is the same for every GPU. */
export async function amdSmiBytesPerSecond(context: ProbeContext): Promise<number | null> {
  const [outcome] = await runTool(context, AMD_SMI, ["static", "--vram", "--json"]);
  const [rate, ...others] = (entriesOf(outcome?.stdout ?? "") ?? []).map(({ vram }) => {
    const { value, unit } = recordOf(recordOf(vram).max_bandwidth);
    return unit === "GB/s" ? numberOf(value) : null;
  });
  return rate && others.every((other) => other === rate) ? rate * 1e9 : null;
}

function parseAmdSmiGpus(staticOutput: string, metricOutput: string): GpuReport[] | null {
  const metrics = entriesOf(metricOutput);
  const gpus = entriesOf(staticOutput)
    ?.filter((entry) => "asic" in entry)
    .map((entry) => {
      const asic = recordOf(entry.asic);
      const driver = recordOf(entry.driver);
      const usage = recordOf(metrics?.find(({ gpu }) => gpu === entry.gpu)?.mem_usage);
      const vramBytes = bytesOf(usage.total_vram) ?? bytesOf(recordOf(entry.vram).size);
      return gpuReport("amd", {
        // A card that it does not know is named by its id.
        name: numberOf(asic.market_name) === null ? textOf(asic.market_name) : null,
        pciAddress: pciAddressOf(textOf(recordOf(entry.bus).bdf)),
        deviceId: numberOf(asic.device_id),
        unified: isApuTarget(textOf(asic.target_graphics_version)),
        dedicated: poolOf(vramBytes, bytesOf(usage.used_vram)),
        shared: poolOf(bytesOf(usage.total_gtt), bytesOf(usage.used_gtt)),
        driver: textOf(driver.version ?? driver.driver_version),
        cores: numberOf(asic.num_compute_units),
      });
    });
  return gpus ?? null;
}

function parseAmdSmiUsers(output: string): GpuUser[] | null {
  const processes = entriesOf(output)?.flatMap((entry) => recordsOf(entry.process_list) ?? []);
  const users = processes?.flatMap((entry) => {
    const info = recordOf(entry.process_info);
    const pid = numberOf(info.pid);
    const memoryBytes = bytesOf(recordOf(info.memory_usage).vram_mem);
    return pid === null ? [] : [{ name: textOf(info.name) ?? "", pid, memoryBytes }];
  });
  return users ?? null;
}

function entriesOf(output: string): Record<string, unknown>[] | null {
  const json = jsonOf(output);
  return recordsOf(json) ?? recordsOf(recordOf(json).gpu_data);
}

function bytesOf(quantity: unknown): number | null {
  const { value, unit } = recordOf(quantity);
  const count = numberOf(value);
  const unitBytes = UNITS[textOf(unit) ?? ""];
  return count === null || unitBytes === undefined ? null : Math.round(count * unitBytes);
}
