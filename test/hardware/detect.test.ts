import fc from "fast-check";
import { expect, test } from "vitest";
import { GIB } from "../../src/system/units.ts";
import { findGpuUsers } from "../../src/hardware/gpu-users.ts";
import { gpusOf, inFolder, machine } from "./machine.ts";

// The output here is written from the tools' documentation.
const vulkaninfo = (...devices) =>
  devices
    .map(
      ([name, type, vendorId, deviceId, heapBytes, driver = "MESA"], index) => `GPU${index}:
VkPhysicalDeviceProperties:
\tapiVersion        = 1.3.289 (4206881)
\tvendorID          = ${vendorId}
\tdeviceID          = ${deviceId}
\tdeviceType        = PHYSICAL_DEVICE_TYPE_${type}
\tdeviceName        = ${name}
\tdriverID          = DRIVER_ID_${driver}
memoryHeaps: count = 2
\tmemoryHeaps[0]:
\t\tsize   = ${60 * GIB} (0xf00000000) (60.00 GiB)
\t\tflags:
\t\t\tNone
\tmemoryHeaps[1]:
\t\tsize   = ${heapBytes} (0x0) (0 GiB)
\t\tbudget = ${heapBytes - GIB} (0x0) (0 GiB)
\t\tflags: count = 1
\t\t\tMEMORY_HEAP_DEVICE_LOCAL_BIT
`,
    )
    .join("\n");

const SYCL_LS = `[opencl:cpu][opencl:0] Intel(R) OpenCL, Intel(R) Core(TM) i7-13700K OpenCL 3.0 (Build 0) [2024.18]
[opencl:gpu][opencl:1] Intel(R) OpenCL Graphics, Intel(R) Arc(TM) A770 Graphics OpenCL 3.0 NEO  [24.39.1]
[opencl:gpu][opencl:2] Intel(R) OpenCL Graphics, Intel(R) UHD Graphics 770 OpenCL 3.0 NEO  [24.39.1]
[level_zero:gpu][level_zero:0] Intel(R) Level-Zero, Intel(R) Arc(TM) A770 Graphics 1.6 [1.3.31294]
[level_zero:gpu][level_zero:1] Intel(R) Level-Zero, Intel(R) UHD Graphics 770 1.6 [1.3.31294]
`;

const card = (index, driver, id, address) =>
  inFolder(`/sys/class/drm/card${index}/device`, {
    uevent: `DRIVER=${driver}\nPCI_ID=${id}\nPCI_SLOT_NAME=${address}`,
  });

test("a machine with no GPU and no tool has nothing to say", async () => {
  const files = card(0, "ast", "1A03:2000", "0000:02:00.0");
  expect(await gpusOf({ files })).toEqual({ gpus: [], warnings: [] });
});

test("each GPU appears once, however many probes see it", async () => {
  const { gpus, warnings } = await gpusOf({
    files: {
      ...card(0, "i915", "8086:A780", "0000:00:02.0"),
      ...card(1, "i915", "8086:56A0", "0000:03:00.0"),
      ...card(2, "nvidia", "10DE:2684", "0000:01:00.0"),
    },
    tools: {
      "nvidia-smi": "index, name, memory.total [MiB]\n0, NVIDIA GeForce RTX 4090, 24576 MiB\n",
      "sycl-ls": SYCL_LS,
      vulkaninfo: vulkaninfo(
        ["Intel(R) Arc(tm) A770 Graphics (DG2)", "DISCRETE_GPU", "0x8086", "0x56a0", 16 * GIB],
        ["NVIDIA GeForce RTX 4090", "DISCRETE_GPU", "0x10de", "0x2684", 23 * GIB],
        ["Intel(R) Graphics (RPL-S)", "INTEGRATED_GPU", "0x8086", "0xa780", 32 * GIB],
        ["llvmpipe (LLVM 15.0.6, 256 bits)", "CPU", "0x10005", "0x0000", 2 * GIB],
      ),
    },
  });
  expect(gpus).toMatchObject([
    { vendor: "nvidia", memoryBytes: 24 * GIB, unified: false },
    { name: "Intel(R) Graphics (RPL-S)", memoryBytes: 32 * GIB, unified: true },
    {
      vendor: "intel",
      memoryBytes: 16 * GIB,
      freeBytes: 15 * GIB,
      unified: false,
      runtime: "Vulkan 1.3",
    },
  ]);
  expect(warnings).toEqual([]);
});

test("two cards under two Vulkan drivers are two GPUs", async () => {
  const under = (driver) => [
    "AMD Radeon RX 7600",
    "DISCRETE_GPU",
    "0x1002",
    "0x7480",
    8 * GIB,
    driver,
  ];
  const listed = ["RADV", "RADV", "AMDVLK", "AMDVLK"].map(under);
  expect((await gpusOf({ tools: { vulkaninfo: vulkaninfo(...listed) } })).gpus).toHaveLength(2);
});

test.for([
  ["every backend", SYCL_LS],
  ["Level Zero alone", SYCL_LS.replace(/^\[opencl.*\n/gm, "")],
])("sycl-ls names the GPUs from %s", async ([, output]) => {
  expect((await gpusOf({ tools: { "sycl-ls": output } })).gpus).toMatchObject([
    { name: "Intel(R) Arc(TM) A770 Graphics", unified: false, memoryBytes: null, runtime: "SYCL" },
    { name: "Intel(R) UHD Graphics 770", unified: true },
  ]);
});

test.for([
  [{ code: null, timedOut: true }, "vulkaninfo gave no answer in 15 s and was stopped."],
  [{ code: null, signal: "SIGSEGV" }, "vulkaninfo crashed (SIGSEGV)."],
  [{ code: null, startError: "EACCES" }, "vulkaninfo could not be started (EACCES)."],
  [
    { code: 1, stderr: "note\nERROR: no driver" },
    "vulkaninfo exited with code 1: ERROR: no driver",
  ],
])("a tool that ends with %o gives a warning", async ([outcome, message]) => {
  expect(await gpusOf({ tools: { vulkaninfo: outcome } })).toEqual({
    gpus: [],
    warnings: [message],
  });
});

test("nonsense from every tool yields no GPU and no program", async () => {
  const names = [
    "nvidia-smi",
    "amd-smi",
    "rocm-smi",
    "vulkaninfo",
    "sycl-ls",
    "powershell",
    "sysctl",
    "system_profiler",
  ];
  const outputs = fc.oneof(fc.string(), fc.json());
  const platforms = fc.constantFrom("linux", "darwin", "win32");
  await fc.assert(
    fc.asyncProperty(platforms, outputs, async (platform, output) => {
      const tools = Object.fromEntries(names.map((name) => [name, output]));
      expect((await gpusOf({ platform, tools })).gpus).toEqual([]);
      expect(await findGpuUsers(machine({ platform, tools }))).toEqual([]);
    }),
  );
});
