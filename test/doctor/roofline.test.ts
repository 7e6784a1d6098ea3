import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { modelRoofline } from "../../src/measure/model-roofline.ts";
import { placementOf } from "../../src/measure/placement.ts";
import { readDeviceList } from "../../src/engines/llama/build.ts";
import { publishedBytesPerSecond } from "../../src/hardware/gpu-bandwidth.ts";
import { cpuRoofline, headroom } from "../../src/hardware/roofline.ts";
import { estimateMemory } from "../../src/model/memory.ts";
import { rooflineText } from "../../src/report/roofline.ts";
import { device, engine, hardware, largeModel, ram, timing } from "./evidence.ts";

const dense = await largeModel();
const moe = await largeModel({ feedForward: 2048, experts: 32, activeExperts: 4 });
const h200 = engine({
  devices: readDeviceList(
    readFileSync(new URL("../fixtures/h200/list-devices.txt", import.meta.url), "utf8"),
  ),
});
const limit = (timed, rest = {}) =>
  modelRoofline(timed, {
    hardware: hardware(),
    cpuCacheBytes: 32e6,
    ram: async () => ram(50e9),
    ...rest,
  });
const unprobed = { ram: () => Promise.reject(new Error("RAM was probed.")) };

test.for([dense, moe])(
  "a token reads the active weights, and the cache at its depth",
  async (model) => {
    const bytes = async (depth, settings = {}) =>
      (await limit(timing(model, engine(), settings, { depth }))).bytesPerToken;
    expect((await bytes(0)) / model.summary.bytesPerToken).toBeCloseTo(1, 4);
    // 32 layers of 8 heads of 128, in keys and values of 2 bytes.
    expect((await bytes(1000)) - (await bytes(0))).toBe(1000 * 32 * 8 * 128 * 2 * 2);
    expect((await bytes(1000, { ctk: "q8_0", ctv: "q8_0" })) - (await bytes(0))).toBe(
      1000 * 32 * 8 * 128 * 2 * (34 / 32),
    );
  },
);

test("a model on a GPU has its published ceiling, and RAM is not probed", async () => {
  const roofline = await limit(timing(dense, h200, { ngl: 99 }), unprobed);
  expect(roofline.ceilings).toMatchObject([
    { place: "NVIDIA H200", bytesPerSecond: 4.8e12, source: "published" },
  ]);
  expect(rooflineText(roofline)).toContain("NVIDIA H200: 4800 GB/s published");
  const reported = await limit(timing(dense, h200, { ngl: 99 }), { reportedBytesPerSecond: 1e12 });
  expect(reported.ceilings).toMatchObject([{ bytesPerSecond: 1e12, source: "reported" }]);
});

test("layers in two memories take the sum of their times, and rows on two GPUs the half", async () => {
  const { ceilings, limitTokensPerSecond } = await limit(timing(dense, h200, { ngl: 17 }));
  const [onGpu, inRam] = ceilings.map(({ bytesPerToken }) => bytesPerToken);
  expect(inRam / (onGpu + inRam)).toBeCloseTo(0.5, 1);
  expect(limitTokensPerSecond).toBeCloseTo(1 / (onGpu / 4.8e12 + inRam / 50e9));
  const two = engine({
    devices: ["CUDA0", "CUDA1"].map((name) => device("NVIDIA H200", 100, name)),
  });
  const [layer, row] = await Promise.all(
    ["layer", "row"].map((splitMode) => limit(timing(dense, two, { ngl: 99, splitMode }))),
  );
  expect(row.limitTokensPerSecond / layer.limitTokensPerSecond).toBeCloseTo(2);
});

test("experts that --fit left in RAM are found from the sizes that the engine reported", () => {
  const { plan } = placementOf(timing(moe, h200, { ngl: 99, ncmoe: 11 }), hardware());
  const memory = [{ name: "CUDA0", ...estimateMemory(moe, plan).devices[0] }];
  expect(placementOf(timing(moe, h200, { ngl: 99 }, { memory }), hardware()).plan.ncmoe).toBe(11);
});

test("an unknown GPU, an RPC server and a probe that cannot run give no share, and say why", async () => {
  const odd = (name, description) =>
    timing(dense, engine({ devices: [device(description, 24, name)] }), { ngl: 99 });
  const all = await Promise.all([
    limit(odd("Vulkan0", "llvmpipe")),
    limit(odd("RPC0", "10.0.0.1:50052")),
    limit(timing(dense, engine()), { ram: async () => ({ unknown: "No Node." }) }),
  ]);
  expect(all.map(({ share, unknown }) => [share, unknown])).toEqual([
    [null, expect.stringMatching(/llvmpipe.*--gpu-bandwidth/)],
    [null, "No bandwidth is known for an RPC server."],
    [null, "No Node."],
  ]);
  expect(
    (await limit(odd("Vulkan0", "llvmpipe"), { givenBytesPerSecond: 1e11 })).share,
  ).toBeGreaterThan(0);
});

test("a model that fits in the cache has no limit, and RAM is not probed", async () => {
  const roofline = await limit(timing(dense, engine()), { cpuCacheBytes: 1e10, ...unprobed });
  expect(roofline).toMatchObject({ caveat: "fits-cache", share: null, limitTokensPerSecond: null });
  expect(rooflineText(roofline)).toContain("fits in the CPU's");
});

test("a speed above the limit is explained, and has no share", () => {
  const all = [
    cpuRoofline(64e6, ram(64e9), 1500),
    cpuRoofline(64e6, ram(64e9), 2500),
    cpuRoofline(4e9, ram(40e9, { disturbed: true }), 11),
  ];
  expect(all.map(({ share, caveat }) => [share, caveat])).toEqual([
    [null, "partly-cached"],
    [null, "exceeded"],
    [null, "disturbed"],
  ]);
  for (const one of all) expect(rooflineText(one)).toMatch(/^Generation is above [^%]*$/);
});

test("the most to gain follows from the figures shown", () => {
  expect(rooflineText(cpuRoofline(4e9, ram(40e9, { cacheBytes: null }), 5))).toMatch(
    /5.00 tokens\/s, 50% of the 10.0 .* but drafting can make it more than 2.00x/,
  );
  expect(rooflineText(cpuRoofline(64e6, ram(64e9), 500))).toMatch(
    /500.0 tokens\/s, 50% of the 1000 .* may raise that ceiling to 2000\. .* 4.00x/,
  );
  const drafted = { ...cpuRoofline(4e9, ram(40e9), 5), drafting: true };
  expect(rooflineText(drafted)).toMatch(/^Drafting gets several tokens[^%]*$/);
});

test("the most that tuning could give allows for the cache, and needs an undisturbed probe", () => {
  expect(headroom(cpuRoofline(64e6, ram(64e9), 500))).toBeCloseTo(4);
  expect(headroom(cpuRoofline(64e6, ram(64e9, { disturbed: true }), 500))).toBeNull();
});

test.for([
  ["NVIDIA GeForce RTX 4090", 1008],
  ["NVIDIA GeForce RTX 4090 Laptop GPU", null],
  ["NVIDIA GeForce RTX 4070 Ti SUPER", 672],
  ["NVIDIA A100-SXM4-80GB", 2039],
  ["NVIDIA H100 80GB HBM3 MIG 1g.10gb", null],
  ["AMD Radeon RX 7900 XTX (RADV NAVI31)", 960],
  ["Intel(R) Arc(TM) A770 Graphics", 560],
  ["Apple M3 Max", 300],
  ["Apple M5 Pro", 307],
  ["AMD Radeon Graphics (RADV GFX1151)", 256],
  ["AMD Radeon Graphics", null],
  ["constructor", null],
])("%s is published at %s GB/s", ([name, rate]) => {
  const hardware = { cpu: { name: null }, gpus: [{ name: "Apple M3 Max", cores: 30 }] };
  expect(publishedBytesPerSecond(name, hardware)).toBe(rate && rate * 1e9);
});

test("an M5 Max goes by its cores, and a GPU with no name of its own by the CPU around it", () => {
  const rate = (name, cpu, ...gpus) => publishedBytesPerSecond(name, { cpu: { name: cpu }, gpus });
  const max = "Apple M5 Max";
  expect([32, 40].map((cores) => rate(max, max, { name: max, cores }))).toEqual([460e9, 614e9]);
  const [plain, halo] = ["AMD Radeon Graphics", "AMD RYZEN AI MAX+ 395 w/ Radeon 8060S"];
  const integrated = { name: plain, vendor: "amd", unified: true };
  expect(rate(plain, halo, integrated)).toBe(256e9);
  expect(rate(plain, "AMD Ryzen 7 5700G with Radeon Graphics", integrated)).toBeNull();
  expect(rate(plain, "AMD RYZEN AI MAX PRO 380 w/ Radeon 8040S", integrated)).toBeNull();
  expect(rate(plain, halo, integrated, { ...integrated, unified: false })).toBeNull();
  expect(rate(`${plain} (RADV GFX1201)`, halo, integrated)).toBeNull();
});
