import { expect, test } from "vitest";
import { GIB } from "../../src/system/units.ts";
import { detectHost } from "../../src/hardware/host.ts";
import { gpusOf, machine } from "./machine.ts";

// The output here is written from the tools' documentation.
const hostOf = (powershell) => detectHost(machine({ platform: "win32", tools: { powershell } }));
const adapter = (Name, PNPDeviceID, MemorySize) => ({
  Name,
  PNPDeviceID,
  MemorySize,
  DriverVersion: "32.0.1",
});

test("adds up the sockets and leaves the unknown null", async () => {
  const answer = {
    Processors: [{ NumberOfCores: 2 }, { NumberOfCores: 2 }],
    FreePhysicalMemory: 1048576,
  };
  const { cpu, memory } = await hostOf(`${JSON.stringify(answer)}\r\n`);
  expect(cpu).toMatchObject({ physicalCores: 4, coreKinds: [], simd: null, numaNodes: null });
  expect(memory.availableBytes).toBe(GIB);
});

test("warns when PowerShell hangs", async () => {
  const { cpu, warnings } = await hostOf({ code: null, timedOut: true });
  expect(cpu).toMatchObject({ physicalCores: null, usableThreads: 8 });
  expect(warnings[0].message).toMatch(/^powershell gave no answer/);
});

test("joins CIM's adapters with nvidia-smi's, and leaves out virtual ones", async () => {
  const powershell = JSON.stringify([
    adapter("AMD Radeon 780M Graphics", "PCI\\VEN_1002&DEV_15BF&REV_C1", 2 * GIB),
    adapter("NVIDIA GeForce RTX 4070", "PCI\\VEN_10DE&DEV_2786&REV_A1", 12 * GIB),
    adapter("Intel(R) Arc(TM) A770 Graphics", "PCI\\VEN_8086&DEV_56A0&REV_08", 16 * GIB),
    adapter("Microsoft Remote Display Adapter", "SWD\\REMOTEDISPLAYENUM\\1", null),
  ]);
  const smi =
    "index, name, memory.total [MiB], driver_version\r\n0, NVIDIA GeForce RTX 4070, 12288 MiB, 560.94\r\n";
  const { gpus } = await gpusOf({ platform: "win32", tools: { powershell, "nvidia-smi": smi } });
  expect(gpus).toMatchObject([
    { vendor: "nvidia", memoryBytes: 12 * GIB, driver: "560.94", unified: false },
    { vendor: "amd", memoryBytes: null, unified: true },
    { vendor: "intel", memoryBytes: 16 * GIB, unified: false },
  ]);
});
