import { beforeEach, expect, test, vi } from "vitest";
import { amdSmiBytesPerSecond } from "../../src/hardware/amd-smi.ts";
import { knownBandwidth, measureBandwidth } from "../../src/hardware/bandwidth.ts";
import { cpuCacheBytes } from "../../src/hardware/cpu-cache.ts";
import { detectHost } from "../../src/hardware/host.ts";
import {
  BLOCK_BYTES,
  readLoop,
  STREAM_COUNTS,
  sharedMemory,
} from "../../src/hardware/read-loop.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { hardware } from "../doctor/evidence.ts";
import { tempFolder } from "../support/folders.ts";
import { inFolder, machine } from "./machine.ts";

const MIB = 2 ** 20;
beforeEach(() => void vi.stubEnv("LLAMATACH_HOME", tempFolder()));

/** A machine whose probe prints this, and the command lines that it was given. */
function probed(answer, files = {}) {
  const calls = [];
  const target = machine({ files });
  target.run = async ([{ argv }]) => {
    calls.push(argv);
    const sweep = { rates: [1e10, 3e10, 2e10, 1e10], ownCpus: 16, otherCpus: 0, ...answer };
    return [{ code: 0, stdout: JSON.stringify(sweep), stderr: "", ...answer }];
  };
  return { target, calls };
}

const caches = (l3) => ({
  "/sys/devices/system/cpu/online": "0-1",
  ...Object.assign(
    {},
    ...[0, 1].map((id) =>
      inFolder(`/sys/devices/system/cpu/cpu${id}/cache`, {
        "index2/size": "1024K",
        "index2/shared_cpu_list": id,
        "index3/size": l3,
        "index3/shared_cpu_list": "0-1",
      }),
    ),
  ),
});

test.for(STREAM_COUNTS)("the loop of %i streams reads each line of its block once", (streams) => {
  const memory = sharedMemory(3 * BLOCK_BYTES);
  const words = new Int32Array(memory.buffer);
  words.forEach((_, at) => (words[at] = Math.imul(at, 0x9e3779b1) ^ (at >> 3)));
  let expected = 0;
  for (let at = BLOCK_BYTES; at < 2 * BLOCK_BYTES; at += 64) expected ^= words[at / 4];
  expect(readLoop(memory, streams)(BLOCK_BYTES)).toBe(expected);
});

test("the real probe gives a rate", async () => {
  const found = await measureBandwidth(localTarget, {
    hardware: await detectHost(localTarget),
    threads: 1,
    rounds: 2,
  });
  expect(found).toMatchObject({ threads: 1 });
  expect(found.bytesPerSecond).toBeGreaterThan(0);
  expect(found.bytesPerSecond).toBeGreaterThanOrEqual(found.typicalBytesPerSecond);
});

test("the buffer is at least four times the caches, each counted once", async () => {
  const { target, calls } = probed({}, caches("262144K"));
  expect(await cpuCacheBytes(target)).toBe(258 * MIB);
  await measureBandwidth(target, { hardware: hardware() });
  const [threads, blocks] = calls[0].slice(2).map(Number);
  expect(threads * blocks * BLOCK_BYTES).toBeGreaterThanOrEqual(4 * 258 * MIB);
});

test("a Mac's caches are those of each cluster", async () => {
  const tier = (level, cpus, bytes) =>
    `hw.perflevel${level}.logicalcpu: ${cpus}\nhw.perflevel${level}.cpusperl2: 4\nhw.perflevel${level}.l2cachesize: ${bytes}\n`;
  const sysctl = `hw.nperflevels: 2\n${tier(0, 8, 12 * MIB)}${tier(1, 4, 4 * MIB)}`;
  expect(await cpuCacheBytes(machine({ platform: "darwin", tools: { sysctl } }))).toBe(28 * MIB);
});

test.for([
  [{}, 1],
  [{ otherCpus: 4 }, 2],
  [{ ownCpus: 8 }, 2],
])("only an undisturbed figure is kept: %j", async ([answer, probes]) => {
  const { target, calls } = probed(answer);
  await knownBandwidth(target, { hardware: hardware() });
  expect(await knownBandwidth(target, { hardware: hardware() })).toMatchObject({
    bytesPerSecond: 3e10,
    disturbed: probes === 2,
  });
  expect(calls).toHaveLength(probes);
});

test("it says when it cannot run", async () => {
  const { target } = probed({ code: null, startError: "ENOENT" });
  expect((await measureBandwidth(target, { hardware: hardware() })).unknown).toContain("ENOENT");
  const small = hardware({ memory: { availableBytes: 100 * MIB } });
  expect((await measureBandwidth(target, { hardware: small })).unknown).toContain("free memory");
});

test.for([
  [[5325, 5325], 5.325e12],
  [[5325, 960], null],
  [["N/A"], null],
])("amd-smi's figures %j give %s", async ([values, rate]) => {
  const json = JSON.stringify(
    values.map((value) => ({ vram: { max_bandwidth: { value, unit: "GB/s" } } })),
  );
  expect(
    await amdSmiBytesPerSecond({ target: machine({ tools: { "amd-smi": json } }), warnings: [] }),
  ).toBe(rate);
});
