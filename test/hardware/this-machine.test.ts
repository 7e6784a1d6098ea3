import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import os from "node:os";
import { expect, test } from "vitest";
import { detectHardware } from "../../src/hardware/detect.ts";
import { detectHost } from "../../src/hardware/host.ts";
import { parseVulkaninfo } from "../../src/hardware/vulkan.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { need } from "../support/needs.ts";

const source = (path) => JSON.stringify(new URL(`../../src/${path}`, import.meta.url).href);

test("agrees with Node", async () => {
  const { cpu, memory } = (await detectHardware(localTarget)).hardware;
  expect(cpu.logicalCpus).toBe(os.cpus().length);
  expect(cpu.usableThreads).toBeGreaterThanOrEqual(1);
  expect(cpu.usableThreads).toBeLessThanOrEqual(os.availableParallelism());
  expect(memory.totalBytes).toBe(os.totalmem());
  expect(memory.availableBytes).toBeGreaterThan(0);
  expect(memory.availableBytes).toBeLessThanOrEqual(memory.limitBytes ?? memory.totalBytes);
});

test("an abort rejects", async () => {
  await expect(detectHardware(localTarget, AbortSignal.abort())).rejects.toThrow(/abort/);
});

test("starts no program for the CPU and the memory on Linux", async (context) => {
  need(context, process.platform === "linux", "needs Linux");
  const { cpu, warnings } = await detectHost({ ...localTarget, run: null, spawn: null });
  expect(cpu.simd).not.toBeNull();
  expect(warnings).toEqual([]);
});

test("keeps to the affinity mask", async (context) => {
  const taskset = need(context, (await localTarget.which("taskset"))[0], "needs taskset");
  need(context, os.cpus().length > 1, "needs two CPUs");
  const [, allowed] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"));
  const script = `
    import { detectHost } from ${source("hardware/host.ts")};
    import { localTarget } from ${source("system/target/local.ts")};
    console.log(JSON.stringify((await detectHost(localTarget)).cpu));`;
  const node = [process.execPath, "--import", "tsx", "--input-type=module", "-e", script];
  const cpu = JSON.parse(execFileSync(taskset, ["-c", allowed, ...node], { encoding: "utf8" }));
  expect(cpu).toMatchObject({ usableThreads: 1, limitedBy: "affinity" });
});

test("reads the real vulkaninfo, and takes no software device for a GPU", async (context) => {
  const [program = "vulkaninfo"] = await localTarget.which("vulkaninfo");
  const [{ stdout }] = await localTarget.run([{ argv: [program] }], { timeoutMs: 60_000 });
  need(context, stdout.includes("llvmpipe"), "needs vulkaninfo and Mesa's software device");
  const software = (output) =>
    parseVulkaninfo(output).filter(({ name }) => name.includes("llvmpipe"));
  expect(software(stdout)).toEqual([]);
  const [asCard] = software(stdout.replaceAll("TYPE_CPU", "TYPE_DISCRETE_GPU"));
  expect(asCard.dedicated.totalBytes).toBeGreaterThan(0);
  expect(asCard.runtime).toMatch(/^Vulkan 1\.\d+$/);
});
