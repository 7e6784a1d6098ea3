import { median } from "simple-statistics";
import type { InferOutput } from "valibot";
import { keyOn, readCached, writeCached } from "../system/store/cache.ts";
import type { Target } from "../system/target/target.ts";
import { workerArgv, workerObstacle } from "../system/target/worker.ts";
import { formatBytes, MIB } from "../system/units.ts";
import { cpuCacheBytes } from "./cpu-cache.ts";
import type { Hardware } from "./hardware.ts";
import { busyLimit } from "./load.ts";
import { BLOCK_BYTES, STREAM_COUNTS } from "./read-loop.ts";
import type { bandwidthSchema } from "./schema.ts";

/** Each thread costs some 10 MiB and 15 ms to start. */
const MAX_THREADS = 128;
/** WebAssembly addresses 4 GiB. */
const BUFFER = { leastBytes: 512 * MIB, mostBytes: 3800 * MIB, timesCache: 4 } as const;
/** Taken for the caches' size where that is unknown. */
const USUAL_CACHE_BYTES: number = 32 * MIB;
/** Of a core, for each thread. With less, something else took turns with it. */
const LEAST_CPU_SHARE = 0.8;
const KEPT_MS: number = 30 * 24 * 3600 * 1000;
const TIMEOUT_MS = 120_000;

/** What the worker prints. */
export interface WorkerResult {
  /** Bytes per second over all threads, in each window of 25 ms. The loops take turns. */
  rates: number[];
  ownCpus: number;
  otherCpus: number;
}

/** How fast the CPU can read RAM. */
export type Bandwidth = InferOutput<typeof bandwidthSchema>;

/** Why a figure is not known, as a sentence. */
export interface Unknown {
  unknown: string;
}

interface BandwidthOptions {
  hardware: Pick<Hardware, "cpu" | "memory">;
  /** Default: all that are usable, which is also the most. */
  threads?: number | undefined;
  /** Each takes 0.1 s. Default: 8. */
  rounds?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** Measures it now, in a process of its own. Call it while nothing of ours runs. Only an abort rejects. */
export async function measureBandwidth(
  target: Target,
  options: BandwidthOptions,
): Promise<Bandwidth | Unknown> {
  const { hardware, rounds = 8, signal } = options;
  const obstacle = workerObstacle(target);
  if (obstacle) return { unknown: `The bandwidth probe ${obstacle}.` };
  const threads = threadsOf(options);
  const cacheBytes = await cpuCacheBytes(target, signal);
  const leastBytes = BUFFER.timesCache * (cacheBytes ?? USUAL_CACHE_BYTES);
  const roomBytes = (hardware.memory.availableBytes ?? hardware.memory.totalBytes) / 2;
  const bytes = Math.min(Math.max(leastBytes, BUFFER.leastBytes), BUFFER.mostBytes, roomBytes);
  if (bytes < Math.min(leastBytes, BUFFER.mostBytes)) {
    return { unknown: `The bandwidth probe needs ${formatBytes(2 * leastBytes)} of free memory.` };
  }
  const sizes = [threads, Math.ceil(bytes / threads / BLOCK_BYTES), rounds].map(String);
  const command = {
    argv: [...workerArgv(target, "hardware/bandwidth-worker.js"), ...sizes],
    env: { NODE_OPTIONS: undefined },
  };
  const [outcome] = await target.run([command], { timeoutMs: TIMEOUT_MS, signal });
  if (outcome?.code !== 0) {
    const said = /^\w*Error: .*/m.exec(outcome?.stderr ?? "")?.[0];
    const cause = outcome?.startError ?? said ?? outcome?.signal ?? `status ${outcome?.code}`;
    return { unknown: `The bandwidth probe cannot run on this machine (${cause}).` };
  }
  const { rates, ownCpus, otherCpus } = JSON.parse(outcome.stdout) as WorkerResult;
  const bytesPerSecond = Math.max(...rates);
  if (!(bytesPerSecond > 0)) return { unknown: "The machine was too busy to time its memory." };
  const disturbed = ownCpus < LEAST_CPU_SHARE * threads || otherCpus >= busyLimit(hardware.cpu);
  const loopMedians = STREAM_COUNTS.map((_, loop) =>
    median(rates.filter((_, at) => at % STREAM_COUNTS.length === loop)),
  );
  const bandwidth: Bandwidth = {
    bytesPerSecond,
    typicalBytesPerSecond: Math.max(...loopMedians),
    threads,
    cacheBytes,
    disturbed,
    measuredAt: new Date().toISOString(),
  };
  if (!disturbed) await writeCached("bandwidth", keyOf(target, options), bandwidth);
  return bandwidth;
}

/** The last undisturbed measurement of this machine within 30 days, or else a new one. */
export async function knownBandwidth(
  target: Target,
  options: BandwidthOptions,
): Promise<Bandwidth | Unknown> {
  const known = await readCached<Bandwidth>("bandwidth", keyOf(target, options));
  const fresh = known && Date.now() - Date.parse(known.measuredAt) < KEPT_MS;
  return fresh ? known : measureBandwidth(target, options);
}

function threadsOf({ hardware, threads = Infinity }: BandwidthOptions): number {
  return Math.max(1, Math.min(threads, hardware.cpu.usableThreads, MAX_THREADS));
}

function keyOf(target: Target, options: BandwidthOptions): unknown {
  const { cpu, memory } = options.hardware;
  const size = Math.round(memory.totalBytes / (256 * MIB));
  return keyOn(target, [cpu.name, cpu.logicalCpus, size, threadsOf(options)]);
}
