import { expect, test } from "vitest";
import { GIB, MIB } from "../../src/system/units.ts";
import { findGpuUsers } from "../../src/hardware/gpu-users.ts";
import { gpusOf, inFolder, machine, sampleText } from "./machine.ts";

// Apart from the samples, the output here is written from the tools' documentation.
const mb = (value) => ({ value, unit: "MB" });
const RX6700 = inFolder("/sys/class/drm/card1/device", {
  uevent: "DRIVER=amdgpu\nPCI_ID=1002:73DF\nPCI_SLOT_NAME=0000:03:00.0",
  mem_info_vram_total: 12868124672,
  mem_info_vram_used: 868124672,
});

test.for([
  ["rocm-smi-5.7.1-rx6700xt.json", 1564491776],
  ["rocm-smi-6.1.2-rx6700xt.json", 1572745216],
])("reads %s, and knows the same card in sysfs", async ([file, usedBytes], context) => {
  const found = await gpusOf({ files: RX6700, tools: { "rocm-smi": sampleText(context, file) } });
  expect(found.warnings).toEqual([]);
  expect(found.gpus).toMatchObject([
    {
      name: "Navi 22 [Radeon RX 6700/6700 XT / 6800M]",
      memoryBytes: 12868124672,
      freeBytes: 12868124672 - usedBytes,
      unified: false,
      driver: "6.3.6",
    },
  ]);
});

test("falls back to CSV, and marks the integrated GPU", async (context) => {
  const prose = sampleText(context, "rocm-smi-no-json.txt");
  const csv = sampleText(context, "rocm-smi-dgpu-plus-igpu.csv");
  const { gpus } = await gpusOf({
    tools: { "rocm-smi": (args) => (args.includes("--csv") ? csv : prose) },
  });
  expect(gpus).toMatchObject([
    {
      name: "Navi 21 [Radeon RX 6800/6800 XT / 6900 XT]",
      memoryBytes: 17163091968,
      unified: false,
    },
    { name: "Raphael", memoryBytes: null, unified: true },
  ]);
});

test("goes on to sysfs when rocm-smi has no data", async (context) => {
  const tools = { "rocm-smi": sampleText(context, "rocm-smi-no-json.txt") };
  const { gpus, warnings } = await gpusOf({ files: RX6700, tools });
  expect(gpus).toMatchObject([
    { name: "AMD GPU 0x73df", memoryBytes: 12868124672, freeBytes: 12e9 },
  ]);
  expect(warnings).toEqual(["rocm-smi gave no usable data: WARNING: No JSON data to report"]);
});

test.for([
  ["a list", (entries) => entries],
  ["gpu_data", (entries) => ({ gpu_data: entries })],
])("reads amd-smi's %s", async ([, wrap]) => {
  const facts = [
    {
      gpu: 0,
      asic: {
        market_name: "Radeon RX 7900 XTX",
        num_compute_units: 96,
        target_graphics_version: "gfx1100",
      },
      driver: { name: "amdgpu", version: "6.10.5" },
      vram: { size: mb(24560) },
    },
    {
      gpu: 1,
      asic: { market_name: "N/A", target_graphics_version: "gfx1151" },
      driver: "N/A",
      vram: { size: "N/A" },
    },
  ];
  const usage = [
    { gpu: 0, mem_usage: "N/A" },
    { gpu: 1, mem_usage: { total_vram: mb(512), total_gtt: mb(64000), used_gtt: mb(1000) } },
  ];
  const smi = (args) =>
    `WARNING: a group is missing\n${JSON.stringify(wrap(args.startsWith("static") ? facts : usage), null, 4)}`;
  const { gpus, warnings } = await gpusOf({ tools: { "amd-smi": smi, "rocm-smi": { code: 1 } } });
  expect(gpus).toMatchObject([
    {
      name: "Radeon RX 7900 XTX",
      memoryBytes: 24560 * MIB,
      freeBytes: null,
      cores: 96,
      driver: "6.10.5",
    },
    { name: "AMD GPU", unified: true, memoryBytes: 64000 * MIB, freeBytes: 63000 * MIB },
  ]);
  expect(warnings).toEqual([]);
});

test.for([
  [2 * GIB, 16 * GIB],
  [96 * GIB, 96 * GIB],
])("sysfs alone shows an APU with %i bytes set aside", async ([setAside, memoryBytes]) => {
  const files = {
    ...inFolder("/sys/class/drm/card0/device", {
      uevent: "DRIVER=amdgpu\nPCI_ID=1002:1638\nPCI_SLOT_NAME=0000:05:00.0",
      mem_info_vram_total: setAside,
      mem_info_gtt_total: 16 * GIB,
    }),
    ...inFolder("/sys/class/kfd/kfd/topology/nodes", {
      "0/properties": "gfx_target_version 0\ndevice_id 0",
      "1/properties": `gfx_target_version 90012\ndevice_id ${0x1638}`,
    }),
  };
  expect((await gpusOf({ files })).gpus).toMatchObject([{ unified: true, memoryBytes }]);
});

test("finds the programs that hold memory with either tool", async () => {
  const holder = (pid, value) => ({
    process_info: {
      name: "/usr/bin/python3",
      pid,
      memory_usage: { vram_mem: { value, unit: "B" } },
    },
  });
  const amdSmi = JSON.stringify([
    { gpu: 0, process_list: [holder(41, GIB), holder(42, 0)] },
    { gpu: 1, process_list: [{ process_info: "No running processes detected" }] },
  ]);
  const rocmSmi = JSON.stringify({ system: { PID41: `python3, 1, ${GIB}, 0, unknown` } });
  for (const tools of [{ "amd-smi": amdSmi }, { "amd-smi": { code: 2 }, "rocm-smi": rocmSmi }]) {
    expect(await findGpuUsers(machine({ tools }))).toEqual([
      { name: "python3", pid: 41, memoryBytes: GIB },
    ]);
  }
});
