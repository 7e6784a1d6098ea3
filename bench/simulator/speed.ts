import type { Phase, Settings } from "../../src/engines/settings.ts";
import { type Layer, layerTable } from "../../src/model/layers.ts";
import { type CacheType, type MemoryLayout, totalBytes } from "../../src/model/model.ts";
import { type MovedWeight, movedWeights, placeLayers } from "../../src/model/placement.ts";
import { groupBy } from "../../src/system/group-by.ts";
import { excessBytes, planOf, sharedBytes, type World } from "./memory.ts";
import { AVAILABLE_SHARE, logicalCpus, type SimulatedCpu, type SimulatedGpu } from "./rig.ts";

/** One timed stretch of tokens. */
export interface Work {
  settings: Settings;
  phase: Phase;
  tokens: number;
  depth: number;
  layout: MemoryLayout;
  /** It checks a draft, and so needs the logits of every token. */
  checks?: boolean;
  /** The MTP heads run, in place of the model's other layers. */
  part?: "heads";
}

/** A server samples each token, which llama-bench leaves out. */
export const SAMPLING_SECONDS = 0.3e-3;

/** The seconds that some work takes, free of noise. */
export type Physics = (world: World, work: Work) => number;

const CACHE_BYTES: Readonly<Record<CacheType, number>> = { f16: 2, q8_0: 34 / 32, q4_0: 18 / 32 };
/** Unpacking a quantised cache takes back much of what its size saves. */
const UNPACK_FACTOR = 1.6;
const QUANTISE_SECONDS = 8e-6;
const LAUNCH_SECONDS = { flash: 40e-6, plain: 55e-6 } as const;
/** Handing the activations from one backend to another. */
const HANDOVER_SECONDS = 40e-6;
const BARRIER_SECONDS_PER_THREAD = 2e-6;
/** The batch at which a matrix product reaches half of its peak rate. */
const HALF_RATE_TOKENS = { gpu: 64, cpu: 6 } as const;
/** Up to `tokens`, a kernel for vectors serves, at this many times the arithmetic of each token. */
const VECTOR_KERNEL = { tokens: 8, gpu: 8, cpu: 2 } as const;
/** From this many tokens on, the first GPU computes with the weights that the host holds. */
const BORROW_TOKENS = 32;
/** Mapped pages are not pinned, and cross the bus at this share of its rate. */
const MAPPED_BUS_SHARE = 0.55;
const PAGING_BUS_SHARE = 0.3;
/** Threads that outnumber the CPUs spin at each barrier until the scheduler moves on. */
const OVERSUBSCRIBED_FACTOR = { prompt: 1.6, generation: 8 } as const;
const ROW_SPLIT_FACTOR = 1.25;
/** Of all nodes' bandwidth, for threads that span them: with the pages where they fell, and under a policy. */
const NUMA_SHARE = { none: 0.45, distribute: 0.75 } as const;
const DISK_BYTES_PER_SECOND = 3e9;

interface Processor {
  bytesPerSecond: number;
  flops: number;
}

/** A roofline for each layer: bound by memory for one token, and by arithmetic and the bus for many. */
export const roofline: Physics = (world, work) => {
  const { settings, phase, tokens, depth } = work;
  if (phase === "generation") return tokens * stepSeconds(world, work, 1, depth + tokens / 2);
  const size = Math.min(settings.ubatch, settings.batch, tokens);
  const steps = Math.floor(tokens / size);
  const rest = tokens - steps * size;
  const whole = steps * stepSeconds(world, work, size, depth + (steps * size) / 2);
  return whole + (rest > 0 ? stepSeconds(world, work, rest, depth + tokens - rest / 2) : 0);
};

/** One pass through the model with `tokens` tokens that each attend to `cells` others. */
function stepSeconds(world: World, work: Work, tokens: number, cells: number): number {
  const { rig, model } = world;
  const { settings, phase, layout } = work;
  const table = layerTable(model, work.part);
  const plan = planOf(world, settings, 0);
  const places = placeLayers(table.layers.length, plan);
  const moved = groupBy(movedWeights(table, plan), ({ layer }) => layer);
  const threads = phase === "prompt" ? settings.threadsBatch : settings.threads;
  const cpu = cpuWith(underPolicy(rig.cpu, settings), threads, phase);
  const borrows = tokens >= BORROW_TOKENS && !settings.cpuOnly && settings.opOffload !== false;
  const borrower = borrows ? rig.gpus[0] : undefined;
  const { experts, activeExperts, parameters, sizeBytes } = model.summary;
  const activeShare = experts > 0 ? activeExperts / experts : 0;
  const touchedShare = 1 - (1 - activeShare) ** tokens;

  const product = (gpu: SimulatedGpu | undefined, bytes: number, batch: number): number => {
    if (bytes === 0) return 0;
    const on = gpu ?? borrower;
    const { flops, bytesPerSecond } = on ?? cpu;
    const kind = on ? "gpu" : "cpu";
    const asVectors = tokens <= VECTOR_KERNEL.tokens ? batch * VECTOR_KERNEL[kind] : Infinity;
    const padded = tokens > 1 ? Math.min(asVectors, batch + HALF_RATE_TOKENS[kind]) : batch;
    const arithmetic = (2 * bytes * (parameters / sizeBytes) * padded) / flops;
    const seconds = Math.max(bytes / bytesPerSecond, arithmetic);
    if (gpu) return seconds;
    if (!borrower) return seconds + threads * BARRIER_SECONDS_PER_THREAD;
    return seconds + bytes / (borrower.busBytesPerSecond * (settings.mmap ? MAPPED_BUS_SHARE : 1));
  };

  const outputBytes = table.outputBytes + table.tiedBytes;
  let seconds = product(rig.gpus[places.at(-1) ?? -1], outputBytes, work.checks ? tokens : 1);
  let last: number | undefined;
  for (const [index, layer] of table.layers.entries()) {
    if (layer.weightsBytes === 0) continue;
    const home = places[index] ?? -1;
    const expertsHome = index < settings.ncmoe ? -1 : home;
    const own = moved.get(index) ?? [];
    const dense = bytesByPlace(home, layer.weightsBytes, own, false);
    const routed = bytesByPlace(expertsHome, layer.expertBytes, own, true);
    const expertBatch = touchedShare && (tokens * activeShare) / touchedShare;
    for (const [at, bytes] of dense) seconds += product(rig.gpus[at], bytes, tokens);
    for (const [at, bytes] of routed)
      seconds += product(rig.gpus[at], bytes * touchedShare, expertBatch);
    const cachePlace = settings.kvOffload === false ? -1 : home;
    seconds += attentionSeconds(
      layer,
      settings,
      rig.gpus[cachePlace] ?? borrower ?? cpu,
      tokens,
      cells,
    );
    const route = routeOf(own, home, cachePlace, expertsHome);
    if (route.some((at) => at >= 0)) seconds += LAUNCH_SECONDS[settings.fa ? "flash" : "plain"];
    for (const at of route) {
      if (at !== (last ?? at)) seconds += HANDOVER_SECONDS;
      last = at;
    }
  }
  for (const [index, gpu] of rig.gpus.entries()) {
    seconds +=
      excessBytes(world, gpu, layout.devices[index]) / (gpu.busBytesPerSecond * PAGING_BUS_SHARE);
  }
  // Mapped weights that a GPU in the same RAM leaves no room for come from the disk again.
  const shared = sharedBytes(rig, layout);
  const paged = shared && shared + totalBytes(layout.host) - AVAILABLE_SHARE * rig.cpu.ramBytes;
  seconds += (Math.max(0, paged) * (touchedShare || 1)) / DISK_BYTES_PER_SECOND;
  return seconds * (settings.splitMode === "layer" ? 1 : ROW_SPLIT_FACTOR);
}

/** A layer's experts, or its other weights, which are at `home` unless they were moved. */
function bytesByPlace(
  home: number,
  bytes: number,
  moved: readonly MovedWeight[],
  experts: boolean,
): [place: number, bytes: number][] {
  if (moved.length === 0) return [[home, bytes]];
  const held = new Map([[home, bytes]]);
  for (const { tensor, kind, from, to } of moved) {
    if ((kind === "experts") !== experts) continue;
    held.set(from, (held.get(from) ?? 0) - tensor.sizeBytes);
    held.set(to, (held.get(to) ?? 0) + tensor.sizeBytes);
  }
  return [...held];
}

/** Where each step of a layer runs, in turn. */
function routeOf(
  moved: readonly MovedWeight[],
  home: number,
  cache: number,
  expertsHome: number,
): number[] {
  if (moved.length === 0) return [home, cache, home, expertsHome];
  const places = new Map(
    moved.map(({ tensor, to }) => [tensor.name.split(".")[2]?.replace("_exps", ""), to]),
  );
  const placeOf =
    (usual: number) =>
    (name: string): number =>
      places.get(name) ?? usual;
  return [
    ...["attn_norm", "attn_q", "attn_k", "attn_v"].map(placeOf(home)),
    cache,
    ...["attn_output", "ffn_norm"].map(placeOf(home)),
    ...["ffn_gate", "ffn_up", "ffn_down"].map(placeOf(expertsHome)),
  ];
}

function attentionSeconds(
  { attention }: Layer,
  { fa, ctk, ctv }: Settings,
  { flops, bytesPerSecond }: Processor,
  tokens: number,
  cells: number,
): number {
  if (!attention) return 0;
  const { heads, cacheHeads, keySize, valueSize } = attention;
  const cost = (type: CacheType): number =>
    CACHE_BYTES[type] * (type === "f16" ? 1 : UNPACK_FACTOR);
  const cacheBytes = cells * cacheHeads * (keySize * cost(ctk) + valueSize * cost(ctv));
  // Without flash attention the scores are written, normalised and read again, as floats.
  const scoreBytes = fa ? 0 : 16 * heads * cells * tokens;
  const arithmetic = (2 * heads * (keySize + valueSize) * cells * tokens) / flops;
  const quantised = [ctk, ctv].filter((type) => type !== "f16").length;
  return (cacheBytes + scoreBytes) / bytesPerSecond + arithmetic + quantised * QUANTISE_SECONDS;
}

function underPolicy(cpu: SimulatedCpu, { numa }: Settings): SimulatedCpu {
  const { numaNodes = 1, fastCores, bytesPerSecond } = cpu;
  if (numaNodes === 1) return cpu;
  if (numa === "isolate")
    return { ...cpu, fastCores: fastCores / numaNodes, bytesPerSecond: bytesPerSecond / numaNodes };
  return { ...cpu, bytesPerSecond: bytesPerSecond * NUMA_SHARE[numa ? "distribute" : "none"] };
}

/** Work is shared evenly, so every thread waits for the slowest. */
function cpuWith(cpu: SimulatedCpu, threads: number, phase: Phase): Processor {
  const { fastCores, slowCores } = cpu;
  const running = Math.min(threads, logicalCpus(cpu));
  const slow = Math.min(slowCores, Math.max(0, running - fastCores));
  const siblings = Math.max(0, running - fastCores - slowCores);
  const fast = Math.min(running, fastCores);
  const crowding = threads > running ? OVERSUBSCRIBED_FACTOR[phase] : 1;
  const waiting = (slow > 0 ? 0.8 : 1) * (siblings > 0 ? 0.9 : 1);
  const pull = (fast + 0.5 * slow) * cpu.coreBytesPerSecond;
  const saturated = (pull ** -4 + cpu.bytesPerSecond ** -4) ** -0.25;
  return {
    bytesPerSecond: (saturated * waiting) / crowding,
    flops: ((fast + 0.4 * slow + 0.15 * siblings) * cpu.coreFlops) / crowding,
  };
}
