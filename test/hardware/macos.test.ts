import { expect, test } from "vitest";
import { GIB, MIB } from "../../src/system/units.ts";
import { detectHost } from "../../src/hardware/host.ts";
import { gpusOf, machine, sampleText } from "./machine.ts";

// Apart from the samples, the output here is written from the tools' documentation.
const hostOf = (tools) => detectHost(machine({ platform: "darwin", arch: "arm64", tools }));
const displays = (...entries) => JSON.stringify({ SPDisplaysDataType: entries }, null, 2);
const M3 = {
  sppci_model: "Apple M3 Pro",
  sppci_cores: "14",
  spdisplays_mtlgpufamilysupport: "spdisplays_metal3",
};

test.for([
  ["sysctl-m1-pro.txt", "Apple M1 Pro", 6, 2],
  ["sysctl-m4-max.txt", "Apple M4 Max", 12, 4],
])("reads %s", async ([file, name, fast, slow], context) => {
  const { cpu } = await hostOf({ sysctl: sampleText(context, file) });
  expect(cpu).toMatchObject({ name, physicalCores: fast + slow, simd: null });
  expect(cpu.coreKinds).toEqual([
    { name: "performance", cores: fast, threads: fast },
    { name: "efficiency", cores: slow, threads: slow },
  ]);
});

test("keeps the system's names for tiers, and reads features and free memory", async () => {
  const { cpu, memory, warnings } = await hostOf({
    sysctl: `hw.physicalcpu: 8
hw.nperflevels: 2
hw.perflevel0.name: Super
hw.perflevel0.physicalcpu: 2
hw.perflevel1.name: Performance
hw.perflevel1.physicalcpu: 6
hw.optional.neon: 1
hw.optional.arm.FEAT_I8MM: 1
hw.optional.arm.FEAT_SME: 0`,
    vm_stat: `Mach Virtual Memory Statistics: (page size of 16384 bytes)
Pages free:          100.
Pages active:       9000.
Pages purgeable:       3.
File-backed pages:    20.`,
  });
  expect(cpu.coreKinds.map(({ name }) => name)).toEqual(["super", "performance"]);
  expect(cpu.simd).toEqual(["neon", "i8mm"]);
  expect(memory.availableBytes).toBe(123 * 16384);
  expect(warnings).toEqual([]);
});

test("a failing sysctl leaves the basics and a warning", async () => {
  const { cpu, warnings } = await hostOf({ sysctl: { code: 1, stderr: "not permitted" } });
  expect(cpu).toMatchObject({ usableThreads: 8, physicalCores: null });
  expect(warnings[0].message).toBe("sysctl exited with code 1: not permitted");
});

test.for([
  ["Metal", "12884901888\n", "0\n", 12 * GIB],
  ["the user's limit", { code: 1 }, "14336\n", 14336 * MIB],
  ["nowhere", { code: 1 }, "0\n", null],
])("Apple Silicon's budget comes from %s", async ([, osascript, sysctl, memoryBytes]) => {
  const tools = { system_profiler: displays(M3), osascript, sysctl };
  const { gpus } = await gpusOf({ platform: "darwin", tools });
  expect(gpus).toMatchObject([
    {
      name: "Apple M3 Pro",
      vendor: "apple",
      unified: true,
      cores: 14,
      runtime: "Metal 3",
      memoryBytes,
    },
  ]);
});

test("an Intel Mac has an integrated GPU and a card", async () => {
  const system_profiler = displays(
    { sppci_model: "Intel UHD Graphics 630", spdisplays_vram_shared: "1536 MB" },
    { sppci_model: "AMD Radeon Pro 5500M", spdisplays_vram: "8 GB" },
  );
  const { gpus } = await gpusOf({ platform: "darwin", tools: { system_profiler } });
  expect(gpus).toMatchObject([
    { vendor: "intel", unified: true, memoryBytes: 1536 * MIB },
    { vendor: "amd", unified: false, memoryBytes: 8 * GIB },
  ]);
});
