import type { Engine } from "../../../engines/engine.ts";
import type { Phase, Settings } from "../../../engines/settings.ts";
import type { Heat } from "./heat.ts";
import type { PlannedProbe } from "./meter.ts";
import type { Candidate } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

/** One probe, which may stand for several entrants. */
export interface Slot {
  /** See `Entrant.keys`. */
  key: string;
  candidate: Candidate;
  probe: PlannedProbe;
}

/** How long one probe runs in the first round, and in those for the survivors. */
const FIRST_SECONDS = 0.3;
const LATER_SECONDS = 0.6;
/** Where a load is dear, a longer probe is nearly free, unless the budget is counted in loads. */
const SHARE_OF_A_LOAD = { usual: 0.1, lean: 0.01 } as const;
const MIN_TOKENS = { prompt: 64, generation: 4 } as const;
const MAX_REPEATS = 3;
/** Past this, a cold start is too small a part of a probe to pay for running it twice. */
const WARM_UP_LIMIT_SECONDS = { cpu: 0.8, device: 4 } as const;
const LONG_UBATCH = 2048;

/** The probes of one round. */
export function planRound(bench: Workbench, heats: readonly Heat[], round: number): Slot[] {
  const probeOf = probeMaker(bench, heats, round);
  const slots = new Map<string, Slot>();
  for (const heat of heats) {
    for (const { candidate, keys } of heat.racing) {
      for (const phase of heat.phases) {
        const key = keys[phase];
        if (!slots.has(key)) {
          slots.set(key, { key, candidate, probe: probeOf(candidate.settings, phase) });
        }
      }
    }
  }
  return [...slots.values()];
}

export function byEngine(slots: readonly Slot[]): [Engine, Slot[]][] {
  const engines = new Set(slots.map((slot) => slot.candidate.engine));
  return [...engines].map((engine) => [engine, slots.filter((s) => s.candidate.engine === engine)]);
}

/** Filling the cache is the dearest step. Only the cache's type and place change with depth. */
export function probeDepth(bench: Workbench, heats: readonly Heat[]): number {
  const deep = heats.some(({ stage, entrants, incumbent }) => {
    const { engine, settings } = incumbent.candidate;
    const moves = ({ candidate }: { candidate: Candidate }): boolean =>
      candidate.engine !== engine || (stage !== "batch" && candidate.settings.ngl !== settings.ngl);
    return stage === "attention" || entrants.some(moves);
  });
  if (!deep) return 0;
  const { meter, problem } = bench;
  const { engine, pace } = (heats[0] as Heat).incumbent.candidate;
  const most = Math.floor(pace.pp * SHARE_OF_A_LOAD.usual * meter.loadSeconds(engine));
  return Math.min(problem.workload.depth, meter.lean ? most : Infinity);
}

function probeMaker(
  bench: Workbench,
  heats: readonly Heat[],
  round: number,
): (settings: Settings, phase: Phase) => PlannedProbe {
  const { workload, mode } = bench.problem;
  const { engine, pace, settings } = (heats[0] as Heat).incumbent.candidate;
  const placer = bench.placer(engine);
  const onDevice = placer.fullness(settings) > 0;
  const field = heats.flatMap((heat) => heat.entrants.map((e) => e.candidate.settings));
  const seconds = Math.max(
    round === 0 ? FIRST_SECONDS : LATER_SECONDS,
    SHARE_OF_A_LOAD[bench.meter.lean ? "lean" : "usual"] * bench.meter.loadSeconds(engine),
  );

  // A micro-batch shows only on a prompt that fills it; threads on a CPU show on any.
  const anyLength = !onDevice && heats.every((heat) => heat.stage === "threads");
  const unit = anyLength ? MIN_TOKENS.prompt : Math.max(...field.map((one) => one.ubatch));
  const varyBatch = field.some((one) => one.batch !== settings.batch && one.ubatch !== one.batch);
  const wanted = varyBatch ? Infinity : Math.max(1, Math.round((pace.pp * seconds) / unit)) * unit;
  const promptTokens = Math.min(workload.promptTokens, wanted);
  const promptSeconds = promptTokens / pace.pp;
  // Weights that cross the bus for each micro-batch make a small one so slow that it can be given
  // a shorter prompt, and the slight favour of that.
  const shortens =
    mode === "quick" && onDevice && !placer.offloadsAll(settings) && promptTokens >= LONG_UBATCH;
  const promptFor = ({ ubatch }: Settings): number =>
    shortens && 4 * ubatch <= unit ? Math.min(promptTokens, unit / 4) : promptTokens;

  const depth = probeDepth(bench, heats);
  const fitting = Math.max(1, Math.floor(seconds / promptSeconds));
  const repeats = depth > 0 ? 1 : Math.min(MAX_REPEATS, fitting);
  const steps = Math.max(MIN_TOKENS.generation, Math.round((pace.tg * seconds) / repeats));
  const timesPrompts = heats.some((heat) => heat.phases.includes("prompt"));
  const limit = WARM_UP_LIMIT_SECONDS[onDevice ? "device" : "cpu"];
  const batchRace = heats.some((heat) => heat.stage === "batch");
  // llama-bench times both phases in one load only if they agree on these.
  const warmUp = !timesPrompts || promptSeconds < limit || (shortens && batchRace);
  return (own, phase) => {
    const tokens = phase === "prompt" ? promptFor(own) : Math.min(workload.genTokens, steps);
    const free = phase === "generation" && engine.traits.instrument === "embedded";
    return { settings: own, phase, tokens, depth, repeats, warmUp: warmUp || free };
  };
}
