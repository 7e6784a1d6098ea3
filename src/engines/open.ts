import { fileURLToPath } from "node:url";
import type { Warning } from "../system/events.ts";
import { keyOn, readCached, writeCached } from "../system/store/cache.ts";
import { localTarget } from "../system/target/local.ts";
import type { Target } from "../system/target/target.ts";
import { familyOf } from "./all.ts";
import type { Engine } from "./engine.ts";
import type { EngineFamily, Inspection, InspectOptions } from "./family.ts";
import { type FileStamp, FileWatch } from "../system/target/file-watch.ts";

export interface OpenOptions extends InspectOptions {
  /** Accept what was learnt before. The devices' free memory is then out of date. */
  cached: boolean;
}

/** Changes when a build is replaced or rebuilt. */
export type Stamp = [id: string, files: FileStamp[]];

export interface OpenedEngine {
  engine: Engine;
  stamp: Stamp;
  warnings: Warning[];
}

/** Variables that change which devices or libraries a build finds. */
const DEVICE_VARIABLES = /^(GGML_|NODE_LLAMA_CPP_|(DY)?LD_LIBRARY_PATH$|VK_)|_VISIBLE_DEVICES$/;

/** `id` is as `locateEngines` gives it. */
export async function openEngine(
  target: Target,
  id: string,
  options: OpenOptions,
): Promise<OpenedEngine> {
  const family = familyOf(id);
  const { build, stamp } = await inspectEngine(family, target, id, options);
  const engine = await family.open(target, build, await options.cpu);
  return { engine: watchingFiles(engine, target, stamp), stamp, warnings: build.warnings };
}

export function watchingFiles(engine: Engine, target: Target, [, files]: Stamp): Engine {
  const watch = new FileWatch(target);
  return {
    ...engine,
    checkFiles: ({ shards }, { drafting }) =>
      watch.check([...shards, ...files, ...(drafting ?? []).flatMap(({ file }) => file ?? [])]),
  };
}

export async function inspectEngine<Build extends Inspection>(
  family: EngineFamily<Build>,
  target: Target,
  id: string,
  options: OpenOptions,
): Promise<{ build: Build; stamp: Stamp }> {
  const stamping = family.files(target, id).then(async (paths): Promise<Stamp> => {
    const found = await target.stat(paths);
    return [id, paths.flatMap((path, at) => (found[at] ? { ...found[at], path } : []))];
  });
  const keying = cacheKey(target, stamping, options);
  const known = options.cached ? await readCached<Build>("engines", await keying) : null;
  if (known) return { build: known, stamp: await stamping };
  const [key, build] = await Promise.all([keying, family.inspect(target, id, options)]);
  await writeCached("engines", key, build);
  return { build, stamp: await stamping };
}

async function cacheKey(
  target: Target,
  stamping: Promise<Stamp>,
  { cpu, rpc = [] }: OpenOptions,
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
