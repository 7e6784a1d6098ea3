import { diagnose } from "../../src/features/doctor/diagnose.ts";
import { SERVER_DEFAULTS } from "../../src/engines/settings.ts";
import { resolveModel } from "../../src/model/resolve.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tinyModel } from "../cli/llamatach.ts";

export const GIB = 2 ** 30;

export function hardware({ cpu = {}, memory = {}, gpus = [] } = {}) {
  return {
    system: { platform: "linux", release: "6.1" },
    cpu: {
      name: "A CPU",
      arch: "x64",
      physicalCores: 8,
      logicalCpus: 16,
      coreKinds: [],
      usableThreads: 16,
      limitedBy: null,
      simd: ["ssse3", "avx2"],
      numaNodes: 1,
      ...cpu,
    },
    memory: { totalBytes: 64 * GIB, availableBytes: 60 * GIB, limitBytes: null, ...memory },
    gpus,
  };
}

export const engine = (facts = {}) => ({
  id: "/b/llama-bench",
  kind: "llama.cpp",
  devices: [],
  simd: ["avx2"],
  unusedSimd: [],
  debugBuild: false,
  ...facts,
});

export const device = (description, freeGib, name = "CUDA0") => ({
  name,
  description,
  memoryBytes: freeGib * GIB,
  freeBytes: freeGib * GIB,
});

/** About 4 GB, in holes. */
export async function largeModel(options = {}) {
  const shape = {
    layers: 32,
    embedding: 4096,
    heads: 32,
    kvHeads: 8,
    feedForward: 14_336,
    contextLimit: 32_768,
  };
  const path = await tinyModel({ ...shape, sparse: true, ...options });
  return (await resolveModel(path, localTarget, {})).model;
}

export function timing(model, facts, settings = {}, rest = {}) {
  const all = { ...SERVER_DEFAULTS, threads: 8, threadsBatch: 8, ...settings };
  return {
    model,
    facts,
    settings: all,
    outputFirst: true,
    ctx: 4096,
    depth: 0,
    tokensPerSecond: 10,
    ...rest,
  };
}

export const ram = (bytesPerSecond, rest = {}) => ({
  bytesPerSecond,
  threads: 8,
  cacheBytes: 32e6,
  disturbed: false,
  ...rest,
});

/** An analysis in which each `[name, role, share]` is a hotspot. */
export function profile(...rows) {
  return {
    samples: 1000,
    threads: [{ name: "main", share: 0.5 }],
    hotspots: rows.map(([name, role, self]) => ({
      name,
      role,
      self,
      fallback: name.endsWith("_generic"),
    })),
    roles: rows.map(([, name, share]) => ({ name, share })),
  };
}

export const examine = (evidence, runTrial?) =>
  diagnose([{ hardware: hardware(), ...evidence }], runTrial);
export const idsOf = async (evidence, runTrial?) =>
  (await examine(evidence, runTrial)).findings.map(({ id }) => id);

/** A trial that gives this ratio, within `spread`. */
export const giving =
  (ratio, spread = 1.1) =>
  async () => {
    const [low, high] = [ratio / spread, ratio * spread];
    return {
      ratio,
      low,
      high,
      verdict: low > 1 ? "faster" : high < 1 ? "slower" : "inconclusive",
      pairs: 5,
    };
  };
