import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Warning } from "../system/events.ts";
import type { Cpu } from "../hardware/hardware.ts";
import { keyOn, readCached, writeCached } from "../system/store/cache.ts";
import { localTarget } from "../system/target/local.ts";
import type { FileFacts, Target } from "../system/target/target.ts";
import { distFolder } from "../system/target/worker.ts";
import type { EmbeddedBuild } from "./embedded/build.ts";
import type { Engine, EngineDescription } from "./engine.ts";
import type { Build } from "./llama/build.ts";
import { EMBEDDED } from "./locate.ts";

export interface OpenOptions {
  /** A promise also holds back all that starts a device, until it settles. */
  cpu: Cpu | Promise<Cpu>;
  /** Accept what was learnt before. The devices' free memory is then out of date. */
  cached: boolean;
  rpc?: readonly string[] | undefined;
  signal?: AbortSignal | undefined;
}

/** A build's files, which change when it is replaced or rebuilt. */
export type Stamp = [id: string, program: FileFacts | null | undefined, (FileFacts | null)[]];

/** Variables that change which devices or libraries a build finds. */
const DEVICE_VARIABLES = /^(GGML_|NODE_LLAMA_CPP_|(DY)?LD_LIBRARY_PATH$|VK_)|_VISIBLE_DEVICES$/;

/** `id` is as `locateEngines` gives it. */
export async function openEngine(
  target: Target,
  id: string,
  options: OpenOptions,
): Promise<{ engine: Engine; stamp: Stamp; warnings: Warning[] }> {
  const { build, stamp } = await inspect(target, id, options);
  if ("bench" in build) {
    const { llamaEngine } = await import("./llama/engine.ts");
    const threads = await fallbackThreads(options);
    return { engine: llamaEngine(target, build, threads), stamp, warnings: build.warnings };
  }
  const { embeddedEngine } = await import("./embedded/engine.ts");
  return { engine: embeddedEngine(target, build), stamp, warnings: [] };
}

/** As `openEngine`, without loading the code that runs a model. */
export async function describeEngine(
  target: Target,
  id: string,
  options: OpenOptions,
): Promise<EngineDescription> {
  const { build } = await inspect(target, id, options);
  return "bench" in build
    ? (await import("./llama/description.ts")).describeLlama(build, await fallbackThreads(options))
    : (await import("./embedded/description.ts")).describeEmbedded(build);
}

/** `id` is a llama-bench, or a llama-server that has none beside it. */
export async function openBuild(
  target: Target,
  id: string,
  options: OpenOptions,
): Promise<{ build: Build; stamp: Stamp }> {
  const { build, stamp } = await inspect(target, id, options);
  return { build: build as Build, stamp };
}

async function buildStamp(target: Target, id: string): Promise<Stamp> {
  const program = id === EMBEDDED ? embeddedFile(target) : id;
  const [file] = await target.stat([program]);
  const folder = dirname(file?.realPath ?? program);
  const folders = id === EMBEDDED ? [] : [folder, join(folder, "..", "lib")];
  const parts = (await target.list(folders)).flatMap((names, index) =>
    (names ?? [])
      .filter((name) => /^(lib)?(ggml|llama)/.test(name))
      .map((name) => join(folders[index] ?? "", name)),
  );
  return [id, file, await target.stat(parts)];
}

async function fallbackThreads({ cpu }: OpenOptions): Promise<number> {
  const { physicalCores, usableThreads } = await cpu;
  return physicalCores ?? usableThreads;
}

function embeddedFile(target: Target): string {
  return target.remote
    ? `${distFolder(target)}engines/embedded/worker.js`
    : fileURLToPath(import.meta.resolve("node-llama-cpp"));
}

async function inspect(
  target: Target,
  id: string,
  { cpu, cached, signal, rpc = [] }: OpenOptions,
): Promise<{ build: Build | EmbeddedBuild; stamp: Stamp }> {
  const stamping = buildStamp(target, id);
  const keying = cacheKey(target, stamping, cpu, rpc);
  const known = cached ? await readCached<Build | EmbeddedBuild>("engines", await keying) : null;
  if (known) return { build: known, stamp: await stamping };
  const simd = async (): Promise<string[] | null> => (await cpu).simd;
  const look = async (): Promise<Build | EmbeddedBuild> => {
    if (id === EMBEDDED)
      return (await import("./embedded/build.ts")).inspectEmbedded(target, await simd(), signal);
    const { checkOwnLibraries } = await import("./llama/own-libraries.ts");
    const { inspectBuild } = await import("./llama/build.ts");
    const [borrowed, found] = await Promise.all([
      checkOwnLibraries(target, id, signal),
      inspectBuild(target, id, [...rpc], simd, signal),
    ]);
    return { ...found, warnings: [...found.warnings, ...borrowed] };
  };
  const [key, build] = await Promise.all([keying, look()]);
  await writeCached("engines", key, build);
  return { build, stamp: await stamping };
}

async function cacheKey(
  target: Target,
  stamping: Promise<Stamp>,
  cpu: OpenOptions["cpu"],
  rpc: readonly string[],
): Promise<unknown> {
  const variables = Object.entries(target.env).filter(([name]) => DEVICE_VARIABLES.test(name));
  const [stamp, [reader], { name, usableThreads }] = await Promise.all([
    stamping,
    // Another version of this file may record other facts.
    localTarget.stat([fileURLToPath(import.meta.url)]),
    cpu,
  ]);
  return keyOn(target, [stamp, reader, name, usableThreads, variables, rpc]);
}
