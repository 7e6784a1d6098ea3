/** Output captured on an NVIDIA H200 with llama.cpp v0.4.0 for CUDA 13. Logs are abridged. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MIB } from "../../src/system/units.ts";
import { EngineLog } from "../../src/engines/engine-log.ts";
import { readDeviceList } from "../../src/engines/llama/build.ts";
import { SERVER_DEFAULTS } from "../../src/engines/settings.ts";
import { findGpuUsers } from "../../src/hardware/gpu-users.ts";
import { estimateMemory } from "../../src/model/memory.ts";
import { resolveModel } from "../../src/model/resolve.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { gpusOf, machine } from "../hardware/machine.ts";
import { tempFolder } from "../support/folders.ts";

const captured = (name) =>
  readFileSync(new URL(`../fixtures/h200/${name}`, import.meta.url), "utf8");

function logOf(text) {
  const log = new EngineLog();
  for (const line of text.split("\n")) log.add(line);
  return log;
}

function nvidiaSmi(args) {
  if (args.includes("compute-apps")) return captured("nvidia-smi-apps.csv");
  return captured(args ? "nvidia-smi-gpu.csv" : "nvidia-smi.txt");
}

test("nvidia-smi gives the card and the program that holds its memory", async () => {
  const tools = { "nvidia-smi": nvidiaSmi };
  expect((await gpusOf({ tools })).gpus).toMatchObject([
    { name: "NVIDIA H200", memoryBytes: 143_771 * MIB, driver: "580.178.04", runtime: "CUDA 13.0" },
  ]);
  expect(await findGpuUsers(machine({ tools }))).toEqual([
    { name: "python3", pid: 5221, memoryBytes: 137_004 * MIB },
  ]);
});

test("llama-bench lists it", () => {
  expect(readDeviceList(captured("list-devices.txt"))).toMatchObject([
    { name: "CUDA0", description: "NVIDIA H200", freeBytes: 142_629 * MIB },
  ]);
});

test.for(["weights", "cache"])("out of memory for the %s is told apart", (buffer) => {
  const exit = { code: 1, signal: null, startError: null };
  const { failure } = logOf(captured(`oom-${buffer}.log`)).explain(exit);
  expect(failure).toMatchObject({ kind: "out-of-memory", device: "CUDA0", buffer });
});

test("the real load is read from after --fit's dry runs", () => {
  const [device] = logOf(captured("server-fit-moe.log")).report().devices;
  expect(device.freeBytes).toBe(5619 * MIB);
  expect(device.use.weightsBytes / MIB).toBeCloseTo(3565.31);
  expect(device.use.cacheBytes).toBe(768 * MIB);
});

test("the estimate is within 3% of what CUDA allocated for a dense 14B model", async () => {
  const path = join(tempFolder(), "dense.gguf");
  const shape = { layers: 48, embedding: 5120, feedForward: 13_824, heads: 40, kvHeads: 8 };
  await writeRandomModel(path, { ...shape, vocabulary: 152_064, sparse: true });
  const { model } = await resolveModel(path, localTarget, {});
  const plan = { ...SERVER_DEFAULTS, ctx: 512, ngl: 49, split: [1], outputFirst: true, slots: 1 };
  const [estimate] = estimateMemory(model, plan).devices;
  const [promptTest] = captured("bench-dense.log").split("~llama_context");
  const [{ use }] = logOf(promptTest).report().devices;
  for (const part of ["weightsBytes", "cacheBytes", "computeBytes"]) {
    expect(Math.abs(estimate[part] / use[part] - 1)).toBeLessThan(0.03);
  }
});
