import { MIB } from "../system/units.ts";
import { parseCsv } from "./csv.ts";
import { amountOf, numberOf, textOf } from "./fields.ts";
import type { GpuUser } from "./hardware.ts";
import { askTool, type Probing, readOutcome, runTool, type Tool } from "./probe.ts";
import { pciAddressOf, type Sighting, sighting } from "./sighting.ts";

export const NVIDIA_SMI: Tool = { name: "nvidia-smi", usualPath: "/usr/lib/wsl/lib/nvidia-smi" };
const GPU_QUERY = [
  "--query-gpu=index,name,memory.total,memory.free,driver_version,pci.bus_id",
  "--format=csv",
];
const USER_QUERY = ["--query-compute-apps=pid,used_memory,process_name", "--format=csv"];

export async function probeNvidia(probing: Probing): Promise<Sighting[]> {
  // No query gives the CUDA version; only the header of the plain table has it.
  const [query, table] = await runTool(probing, NVIDIA_SMI, GPU_QUERY, []);
  const gpus = readOutcome(probing, NVIDIA_SMI, query, parseNvidiaGpus) ?? [];
  const { driver, runtime } = parseNvidiaHeader(table?.stdout ?? "");
  return gpus.map((gpu) => ({ ...gpu, driver: gpu.driver ?? driver, runtime }));
}

export async function findNvidiaUsers(probing: Probing): Promise<GpuUser[]> {
  return (await askTool(probing, NVIDIA_SMI, USER_QUERY, parseNvidiaUsers)) ?? [];
}

function parseNvidiaGpus(output: string): Sighting[] | null {
  const rows = parseCsv(output, "index")?.filter((row) => numberOf(row.get("index")) !== null);
  return rows?.map(gpuInRow) ?? null;
}

function gpuInRow(row: ReadonlyMap<string, string>): Sighting {
  const totalBytes = amountOf(row.get("memory.total"), MIB);
  const freeBytes = amountOf(row.get("memory.free"), MIB);
  return sighting("nvidia", {
    name: textOf(row.get("name")),
    pciAddress: pciAddressOf(row.get("pci.bus_id")),
    // Not "[Insufficient Permissions]", which a MIG partition gives.
    unified: /N\/A|Not Supported/.test(row.get("memory.total") ?? ""),
    dedicated: totalBytes ? { totalBytes, freeBytes } : null,
    driver: textOf(row.get("driver_version")),
  });
}

function parseNvidiaHeader(output: string): Pick<Sighting, "driver" | "runtime"> {
  // | NVIDIA-SMI 550.163.01      Driver Version: 555.85      CUDA Version: 12.5     |
  const cuda = /CUDA (?:UMD )?Version: *([\d.]+)/.exec(output)?.[1];
  return {
    driver: /Driver Version: *([\d.]+)/.exec(output)?.[1] ?? null,
    runtime: cuda === undefined ? null : `CUDA ${cuda}`,
  };
}

function parseNvidiaUsers(output: string): GpuUser[] | null {
  const users = parseCsv(output, "pid")?.flatMap((row) => {
    const pid = numberOf(row.get("pid"));
    const memoryBytes = amountOf(row.get("used_gpu_memory") ?? row.get("used_memory"), MIB);
    return pid === null ? [] : [{ name: row.get("process_name") ?? "", pid, memoryBytes }];
  });
  return users ?? null;
}
