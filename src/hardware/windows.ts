import { KIB } from "../system/units.ts";
import { jsonOf, numberOf, recordsOf, textOf } from "./fields.ts";
import { recordOf } from "../system/text-file.ts";
import { type GpuReport, gpuReport, vendorOf } from "./gpu-report.ts";
import type { Host } from "./hardware.ts";
import { askTool, type ProbeContext, type Tool } from "./probe.ts";

const POWERSHELL: Tool = {
  name: "powershell",
  usualPath: "C:\\Windows\\System32\\WindowsPowerShell\\v1.0\\powershell.exe",
};

// The scripts hold no double quote, which PowerShell would strip from its command line.
const HOST_SCRIPT = `
$cpus = @(Get-CimInstance Win32_Processor -Property NumberOfCores | Select-Object NumberOfCores);
$free = (Get-CimInstance Win32_OperatingSystem -Property FreePhysicalMemory).FreePhysicalMemory;
ConvertTo-Json -Compress -Depth 3 @{ Processors = $cpus; FreePhysicalMemory = $free }`;

// AdapterRAM is 32 bits wide and stops at 4 GiB; the driver's registry key has the true size.
const ADAPTER_SCRIPT = String.raw`
$set = 'HKLM:\SYSTEM\CurrentControlSet\';
ConvertTo-Json -Compress @(Get-CimInstance Win32_VideoController | ForEach-Object {
$device = Get-ItemProperty -LiteralPath ($set + 'Enum\' + $_.PNPDeviceID) -EA Ignore;
$driver = Get-ItemProperty -LiteralPath ($set + 'Control\Class\' + $device.Driver) -EA Ignore;
@{ Name = $_.Name; PNPDeviceID = $_.PNPDeviceID; DriverVersion = $_.DriverVersion;
MemorySize = $driver.'HardwareInformation.qwMemorySize' } })`;

export async function probeWindows(context: ProbeContext, basic: Host): Promise<Host> {
  const found = await askTool(context, POWERSHELL, scriptArguments(HOST_SCRIPT), parseCimHost);
  return {
    cpu: { ...basic.cpu, physicalCores: found?.physicalCores ?? null },
    memory: { ...basic.memory, availableBytes: found?.availableBytes ?? null },
    warnings: context.warnings,
  };
}

export async function probeWindowsGpus(context: ProbeContext): Promise<GpuReport[]> {
  const args = scriptArguments(ADAPTER_SCRIPT);
  return (await askTool(context, POWERSHELL, args, parseCimAdapters)) ?? [];
}

function scriptArguments(script: string): string[] {
  return ["-NoProfile", "-NonInteractive", "-Command", script.trim().replaceAll("\n", " ")];
}

function parseCimHost(
  output: string,
): { physicalCores: number | null; availableBytes: number | null } | null {
  const answer = recordOf(jsonOf(output));
  const sockets = recordsOf(answer.Processors)?.map((socket) => numberOf(socket.NumberOfCores));
  if (!sockets) return null;
  const cores = sockets.reduce<number>((sum, count) => sum + (count ?? NaN), 0);
  const freeKib = numberOf(answer.FreePhysicalMemory);
  return { physicalCores: cores || null, availableBytes: freeKib === null ? null : freeKib * KIB };
}

function parseCimAdapters(output: string): GpuReport[] | null {
  return recordsOf(jsonOf(output))?.flatMap(adapterOf) ?? null;
}

function adapterOf(adapter: Record<string, unknown>): GpuReport[] {
  const name = textOf(adapter.Name);
  // PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8\6&2F1C
  const ids = /^PCI\\VEN_(\w{4})&DEV_(\w{4})/.exec(textOf(adapter.PNPDeviceID) ?? "");
  const vendor = vendorOf(numberOf(`0x${ids?.[1]}`));
  const adreno = /Adreno/.test(name ?? "");
  // The rest are remote desktops, virtual screens and servers' management chips.
  if ((vendor === "other" && !adreno) || name?.startsWith("Microsoft")) return [];
  const totalBytes = numberOf(adapter.MemorySize);
  return [
    gpuReport(vendor, {
      name,
      deviceId: numberOf(`0x${ids?.[2]}`),
      unified: adreno || null,
      dedicated: totalBytes ? { totalBytes, freeBytes: null } : null,
      driver: textOf(adapter.DriverVersion),
    }),
  ];
}
