import { groupBy } from "../../../../system/group-by.ts";
import { proberFor } from "../../../../measure/instrument.ts";
import { type Phase, PHASES, type Settings } from "../../../../engines/settings.ts";
import type { CandidateGroup, Entry } from "./group.ts";
import { probeFits } from "./probe-room.ts";
import type { PlannedProbe } from "../costs.ts";
import { type Candidate, deploymentId, sameDeployment } from "../problem.ts";
import type { SearchContext } from "../context.ts";

/** One probe, which may stand for several entries. */
export interface Slot {
  /** See `Entry.keys`. */
  key: string;
  candidate: Candidate;
  probe: PlannedProbe;
}

/** How long one probe runs in the first round, and in those for the survivors. */
const FIRST_SECONDS = 0.3;
const LATER_SECONDS = 0.6;
/** Where loading is slow, a longer probe is nearly free, unless the budget is counted in loads. */
const SHARE_OF_A_LOAD = { usual: 0.1, slowLoads: 0.01 } as const;
/** Of the budget, what one round may spend on filling caches. Its probes are made shallower to fit. */
const FILLING_SHARE = 0.15;
const MIN_TOKENS = { prompt: 64, generation: 4 } as const;
const MAX_REPEATS = 3;
/** Past this, a cold start is too small a part of a probe to pay for running it twice. */
const WARM_UP_LIMIT_SECONDS = { cpu: 0.8, device: 4 } as const;
const LONG_UBATCH = 2048;

/** The probes of one round. */
export function planRound(
  context: SearchContext,
  groups: readonly CandidateGroup[],
  round: number,
): Slot[] {
  const probeOf = probeMaker(context, groups, round);
  const slots = new Map<string, Slot>();
  for (const group of groups) {
    for (const { candidate, keys } of group.racing) {
      for (const phase of group.phases) {
        const key = keys[phase];
        if (!slots.has(key)) {
          slots.set(key, { key, candidate, probe: probeOf(candidate.settings, phase) });
        }
      }
    }
  }
  return [...slots.values()];
}

export function byDeployment(slots: readonly Slot[]): Slot[][] {
  return [...groupBy(slots, ({ candidate }) => deploymentId(candidate)).values()];
}

/** Filling the cache is the slowest step. Only the cache's type and place change with depth. */
export function probeDepth(context: SearchContext, groups: readonly CandidateGroup[]): number {
  const deep = groups.some(({ proposal, entries, incumbent: { candidate: own } }) => {
    const moves = ({ candidate }: { candidate: Candidate }): boolean =>
      !sameDeployment(candidate, own) ||
      (!proposal.comparesBatches && candidate.settings.ngl !== own.settings.ngl);
    return proposal.atDepth || entries.some(moves);
  });
  if (!deep) return 0;
  const { runner, problem } = context;
  const { candidate } = (groups[0] as CandidateGroup).incumbent;
  const fills = PHASES.length * groups.reduce((count, { entries }) => count + entries.length, 0);
  const seconds = runner.slowLoads
    ? SHARE_OF_A_LOAD.usual * runner.costs.loadSeconds(candidate)
    : (FILLING_SHARE * runner.budgetSeconds) / fills;
  return Math.min(problem.workload.depth, Math.floor(candidate.pace.pp * seconds));
}

function probeMaker(
  context: SearchContext,
  groups: readonly CandidateGroup[],
  round: number,
): (settings: Settings, phase: Phase) => PlannedProbe {
  const { workload, mode } = context.problem;
  const { candidate: incumbent } = (groups[0] as CandidateGroup).incumbent;
  const { engine, pace, settings } = incumbent;
  const placer = context.placer(incumbent);
  const onDevice = placer.fullness(settings) > 0;
  const field = groups.flatMap((group) => group.entries.map((e) => e.candidate.settings));
  const seconds = Math.max(
    round === 0 ? FIRST_SECONDS : LATER_SECONDS,
    SHARE_OF_A_LOAD[context.runner.slowLoads ? "slowLoads" : "usual"] *
      context.runner.costs.loadSeconds(incumbent),
  );

  // A micro-batch shows only on a prompt that fills it; threads on a CPU show on any.
  const anyLength = !onDevice && groups.every((group) => group.proposal.showsOnShortPrompts);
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

  const depth = probeDepth(context, groups);
  const fitting = Math.max(1, Math.floor(seconds / promptSeconds));
  const repeats = depth > 0 ? 1 : Math.min(MAX_REPEATS, fitting);
  const steps = Math.max(MIN_TOKENS.generation, Math.round((pace.tg * seconds) / repeats));
  const timesPrompts = groups.some((group) => group.phases.includes("prompt"));
  const limit = WARM_UP_LIMIT_SECONDS[onDevice ? "device" : "cpu"];
  const batchRace = groups.some((group) => group.proposal.comparesBatches);
  // llama-bench times both phases in one load only if they agree on these.
  const warmUp = !timesPrompts || promptSeconds < limit || (shortens && batchRace);
  // Speeds by two instruments cannot be compared, so one rival that needs an endpoint takes all there.
  const lacksRoom = ({ candidate }: Entry): boolean =>
    !probeFits(context, candidate, depth + promptFor(candidate.settings));
  const onEndpoint =
    !proberFor(
      engine,
      field.map((one) => ({ settings: one })),
    ) || groups.some(({ entries }) => entries.some(lacksRoom));
  return (own, phase) => {
    const tokens = phase === "prompt" ? promptFor(own) : Math.min(workload.genTokens, steps);
    const free = phase === "generation" && engine.probing?.keepsModel === true;
    return { settings: own, phase, tokens, depth, repeats, warmUp: warmUp || free, onEndpoint };
  };
}
