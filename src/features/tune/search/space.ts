import type { Engine } from "../../../engines/engine.ts";
import {
  cacheRank,
  changedSettings,
  type Settings,
  settingsProblem,
} from "../../../engines/settings.ts";
import { threadCandidates } from "../../../hardware/threads.ts";
import { hasAttention } from "../../../model/attention.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import type { Group } from "./heat.ts";
import { hasPins, withPins } from "./pins.ts";
import type { Candidate, Mode, Stage } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

type Change = Partial<Settings>;

/** Groups of changes. Each group is a race of its own, and their winners combine. */
type Proposer = (bench: Workbench, incumbent: Candidate, mode: Mode) => Change[][];

export const BATCH_SIZES: readonly number[] = [128, 256, 512, 1024, 2048, 4096];
const BETWEEN_SIZES = [192, 384, 768, 1536, 3072];
const AMB_SIZES_MIB = [0, 256, 512];

/** A micro-batch, and a batch that holds it. */
export function withUbatch({ facts }: Engine, { batch }: Settings, ubatch: number): Change {
  return { ubatch, batch: facts.settings.includes("batch") ? Math.max(batch, ubatch) : ubatch };
}

const threads: Proposer = (bench, { engine, settings }, mode) => {
  const { hardware, given } = bench.problem;
  const { cpu } = hardware;
  const others = (own: number): number[] =>
    threadCandidates(cpu)
      .filter((count) => count !== own)
      .slice(0, mode === "quick" ? 3 : 5);
  const counts = others(settings.threads);
  // A device computes the prompt even with weights that the host holds.
  const devicePrompts = bench.placer(engine).fullness(settings) > 0;
  const together =
    !engine.facts.settings.includes("threadsBatch") ||
    (devicePrompts && settings.threads > cpu.usableThreads);
  if (together) return [counts.map((count) => ({ threads: count, threadsBatch: count }))];
  const generation = counts.map((count) => ({ threads: count }));
  if (devicePrompts && mode === "quick") return [generation];
  const forPrompts = given ? others(settings.threadsBatch) : counts;
  return [generation, forPrompts.map((count) => ({ threadsBatch: count }))];
};

const batch: Proposer = (bench, { engine, settings }, mode) => {
  const { promptTokens } = bench.problem.workload;
  const separate = engine.facts.settings.includes("batch");
  // Every size from the prompt's length up is one setting, and the smallest needs least memory.
  const covering = BATCH_SIZES.find((size) => size >= promptTokens) ?? Infinity;
  const largest = Math.min(covering, bench.problem.pins.batch ?? Infinity);
  const useful = BATCH_SIZES.filter((size) => size <= largest);
  const others = useful.filter((size) => size !== settings.ubatch);
  // Experts on the CPU cross the bus once for each micro-batch, so the best is among the largest.
  const sizes =
    mode === "quick"
      ? others.slice(settings.ncmoe > 0 ? -2 : -3)
      : [...others, ...BETWEEN_SIZES.filter((size) => size < promptTokens).slice(-2)];
  const changes = sizes.map((ubatch) => withUbatch(engine, settings, ubatch));
  if (mode === "quick" || !separate) return [changes];
  const limited = useful.flatMap((size) =>
    [size, size / 2].filter((ubatch) => ubatch >= 128).map((ubatch) => ({ batch: size, ubatch })),
  );
  return [[...changes, ...limited.slice(-5)]];
};

const loading: Proposer = (bench, { engine, settings }, mode) => {
  const placer = bench.placer(engine);
  // Weights that stay in RAM cross the bus for each prompt, and cross faster when not mapped.
  const crossesBus = placer.fullness(settings) > 0 && !placer.offloadsAll(settings);
  const unmapped = engine.facts.settings.includes("mmap") ? [{ mmap: !settings.mmap }] : [];
  if (mode === "quick") return crossesBus || !settings.mmap ? [unmapped] : [];
  return [
    // Repacking turns mapping off too.
    [...unmapped, ...(settings.rtr === null ? [] : [{ rtr: !settings.rtr }])],
    settings.fmoe === null ? [] : [{ fmoe: !settings.fmoe }],
    settings.amb === null ? [] : AMB_SIZES_MIB.map((amb) => ({ amb })),
  ];
};

/** The last layers are worth the most, and may fit only with this change and a smaller batch. */
function withLastLayer(
  bench: Workbench,
  { engine, settings }: Candidate,
  change: Change,
): Change[] {
  const placer = bench.placer(engine);
  const changed = { ...settings, ...change };
  const allowed = cacheRank(changed) <= CACHE_TYPES.indexOf(bench.problem.minKv);
  // A probe cannot see a spill, so only what is known to hold is worth a slower prompt.
  const room = placer.spillBytes?.holds;
  const fitsAll = (ubatch: number): boolean =>
    placer.offloadsAll(placer.place({ ...changed, ubatch }, room) ?? settings);
  if (bench.problem.pins.ubatch !== undefined) return [];
  if (!allowed || changedSettings(settings, changed).length === 0) return [];
  if (fitsAll(settings.ubatch)) return [];
  const ubatch = BATCH_SIZES.findLast((size) => size < settings.ubatch && fitsAll(size));
  const separate = engine.facts.settings.includes("batch");
  return ubatch ? [{ ...change, ubatch, batch: separate ? settings.batch : ubatch }] : [];
}

const attention: Proposer = (bench, incumbent, mode) => {
  const { engine, settings } = incumbent;
  if (!hasAttention(bench.problem.model)) return [];
  const placer = bench.placer(engine);
  // Default CUDA and ROCm builds run unequal K and V types on the CPU.
  const onCuda = !settings.cpuOnly && placer.deviceNames.some((name) => /^(CUDA|ROCm)/.test(name));
  const flash = CACHE_TYPES.flatMap((ctk) =>
    CACHE_TYPES.map((ctv) => ({ fa: true, ctk, ctv })),
  ).filter(({ ctk, ctv }) => ctk === ctv || (mode === "thorough" && !onCuda));
  const plain = CACHE_TYPES.map((ctk): Change => ({ fa: false, ctk, ctv: "f16" }));
  const squeezed = flash.flatMap((change) => withLastLayer(bench, incumbent, change));
  if (mode === "thorough") return [[...plain, ...flash, ...squeezed]];
  // CUDA's flash attention is never so slow that doing without is worth layers on the CPU.
  const costsLayers =
    placer.deviceNames[0]?.startsWith("CUDA") && !placer.fits({ ...settings, fa: false });
  return [[...plain.slice(0, costsLayers ? 0 : 1), ...flash, ...squeezed]];
};

const PROPOSERS = { threads, batch, loading, attention } satisfies Partial<Record<Stage, Proposer>>;

/** Stages that run side by side. */
export type Step = readonly (keyof typeof PROPOSERS)[];

/**
 * A wrong thread count hides all else, so it is first. The cache is last as it may change the
 * output, and so is the load mode, since an unmapped load would slow every later trial.
 */
export const STEPS: readonly Step[] = [["threads"], ["batch"], ["loading", "attention"]];

/** The rivals of one step, each at its own memory edge, without those that cannot run or fit. */
export function groupsFor(
  bench: Workbench,
  step: Step,
  incumbent: Candidate,
  mode: Mode = bench.problem.mode,
): Group[] {
  const { model, workload, pins } = bench.problem;
  const placer = bench.placer(incumbent.engine);
  return step.flatMap((stage) => {
    // A micro-batch changes generation only through the memory that it leaves for layers.
    const cost = stage === "batch" ? bench.offloadCosts.get(incumbent.engine) : undefined;
    const rivalOf = (change: Change): Candidate[] => {
      const wanted = withPins({ ...incumbent.settings, ...change }, pins);
      if (settingsProblem(wanted, model)) return [];
      // A change that the pins undo must not come back as a move to another edge.
      if (hasPins(pins) && changedSettings(incumbent.settings, wanted).length === 0) return [];
      const moves = (stage === "batch" || stage === "attention") && wanted.splitMode === "layer";
      const settings = moves ? placer.place(wanted) : placer.ramHolds(wanted) && wanted;
      if (!settings) return [];
      const tg = cost?.tg(settings, incumbent, workload.depth) ?? incumbent.pace.tg;
      return [{ ...incumbent, settings, pace: { ...incumbent.pace, tg } }];
    };
    return PROPOSERS[stage](bench, incumbent, mode).map((changes) => ({
      stage,
      rivals: changes.flatMap(rivalOf),
      forecastsGeneration: cost !== undefined,
      doubted: stage === "threads" && placer.offloadsAll(incumbent.settings),
    }));
  });
}
