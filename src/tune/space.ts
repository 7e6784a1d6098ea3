import { type Settings, settingsProblem } from "../engines/settings.ts";
import { threadCandidates } from "../hardware/threads.ts";
import { hasAttention } from "../model/attention.ts";
import { CACHE_TYPES } from "../model/model.ts";
import type { Candidate, Mode, Stage } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

type Change = Partial<Settings>;

/** Groups of changes. Each group is a race of its own, and their winners combine. */
type Proposer = (bench: Workbench, incumbent: Candidate, mode: Mode) => Change[][];

const BATCH_SIZES = [128, 256, 512, 1024, 2048, 4096];
const BETWEEN_SIZES = [192, 384, 768, 1536, 3072];
const AMB_SIZES_MIB = [0, 256, 512];

const threads: Proposer = (bench, { engine, settings }, mode) => {
  const { cpu } = bench.problem.hardware;
  const idleCpu =
    bench.placer(engine).offloadsAll(settings) && settings.threads <= cpu.usableThreads;
  if (idleCpu && mode === "quick") return [];
  const counts = threadCandidates(cpu)
    .filter((count) => count !== settings.threads)
    .slice(0, mode === "quick" || idleCpu ? 3 : 5);
  if (!engine.facts.settings.includes("threadsBatch")) {
    return [counts.map((count) => ({ threads: count, threadsBatch: count }))];
  }
  return [
    counts.map((count) => ({ threads: count })),
    counts.map((count) => ({ threadsBatch: count })),
  ];
};

const batch: Proposer = (bench, { engine, settings }, mode) => {
  const { promptTokens } = bench.problem.workload;
  const separate = engine.facts.settings.includes("batch");
  // Every size from the prompt's length up is one setting, and the smallest needs least memory.
  const covering = BATCH_SIZES.find((size) => size >= promptTokens) ?? Infinity;
  const useful = BATCH_SIZES.filter((size) => size <= covering);
  const others = useful.filter((size) => size !== settings.ubatch);
  const sizes =
    mode === "quick"
      ? others.slice(-3)
      : [...others, ...BETWEEN_SIZES.filter((size) => size < promptTokens).slice(-2)];
  const changes = sizes.map((ubatch) => ({
    ubatch,
    batch: separate ? Math.max(settings.batch, ubatch) : ubatch,
  }));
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
  const changes: Change[] = crossesBus || mode === "thorough" ? [{ mmap: !settings.mmap }] : [];
  if (mode === "quick") return [changes];
  if (settings.rtr !== null) changes.push({ rtr: !settings.rtr });
  if (settings.fmoe !== null) changes.push({ fmoe: !settings.fmoe });
  if (settings.amb !== null) changes.push(...AMB_SIZES_MIB.map((amb) => ({ amb })));
  return [changes];
};

const attention: Proposer = (bench, { engine, settings }, mode) => {
  if (!hasAttention(bench.problem.model)) return [];
  // Default CUDA and ROCm builds run unequal K and V types on the CPU.
  const onCuda =
    !settings.cpuOnly && bench.placer(engine).deviceNames.some((name) => /^(CUDA|ROCm)/.test(name));
  const flash = CACHE_TYPES.flatMap((ctk) =>
    CACHE_TYPES.map((ctv) => ({ fa: true, ctk, ctv })),
  ).filter(({ ctk, ctv }) => ctk === ctv || (mode === "thorough" && !onCuda));
  const plainKeys = mode === "quick" ? CACHE_TYPES.slice(0, 1) : CACHE_TYPES;
  return [[...plainKeys.map((ctk): Change => ({ fa: false, ctk, ctv: "f16" })), ...flash]];
};

const PROPOSERS = { threads, batch, loading, attention } satisfies Partial<Record<Stage, Proposer>>;
export type RacedStage = keyof typeof PROPOSERS;

/** In order. A wrong thread count hides all else, and the cache comes last as it may change output. */
export const RACED_STAGES: readonly RacedStage[] = ["threads", "batch", "loading", "attention"];

/** The rivals of one stage, each at its own memory edge, without those that cannot run or fit. */
export function rivalsFor(
  bench: Workbench,
  stage: RacedStage,
  incumbent: Candidate,
  mode: Mode = bench.problem.mode,
): Candidate[][] {
  const { engine } = incumbent;
  const placer = bench.placer(engine);
  return PROPOSERS[stage](bench, incumbent, mode).map((changes) =>
    changes.flatMap((change) => {
      const wanted = { ...incumbent.settings, ...change };
      if (change.mmap !== undefined && !engine.facts.settings.includes("mmap")) return [];
      if (settingsProblem(wanted, bench.problem.model)) return [];
      const moves = stage === "batch" || stage === "attention";
      const settings = moves ? placer.place(wanted) : placer.ramHolds(wanted) && wanted;
      return settings ? [{ ...incumbent, settings }] : [];
    }),
  );
}
