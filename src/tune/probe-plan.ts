import type { Phase } from "../engines/settings.ts";
import type { PlannedProbe } from "./meter.ts";
import type { Candidate, Stage } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

export type ProbeShape = Omit<PlannedProbe, "settings">;

/** How long one probe runs in the first round, and in those for the survivors. */
const FIRST_SECONDS = 0.25;
const LATER_SECONDS = 0.6;
const MIN_TOKENS = { prompt: 64, generation: 8 } as const;
const MAX_REPEATS = 3;
/** Past this, a cold start is too small a part of a probe to pay for running it twice. */
const WARM_UP_LIMIT_SECONDS = 4;

/** The length of each phase's probes in one round of a race among `entrants`, the incumbent first. */
export function probeShapes(
  bench: Workbench,
  stage: Stage,
  entrants: readonly Candidate[],
  round: number,
): Record<Phase, ProbeShape> {
  const { workload } = bench.problem;
  const { engine, pace, settings } = entrants[0] as Candidate;
  // Where a load is dear, a longer probe is nearly free.
  const seconds = Math.max(
    round === 0 ? FIRST_SECONDS : LATER_SECONDS,
    0.1 * bench.meter.loadSeconds(engine),
  );

  // A micro-batch shows only on a prompt that fills it; threads on a CPU show on any.
  const anyLength = stage === "threads" && bench.placer(engine).fullness(settings) === 0;
  const ubatch = Math.max(...entrants.map((entrant) => entrant.settings.ubatch));
  const unit = anyLength ? MIN_TOKENS.prompt : ubatch;
  const varyBatch = entrants.some(
    (entrant) =>
      entrant.settings.batch !== settings.batch &&
      entrant.settings.ubatch !== entrant.settings.batch,
  );
  const wanted = varyBatch ? Infinity : Math.max(1, Math.round((pace.pp * seconds) / unit)) * unit;
  const promptTokens = Math.min(workload.promptTokens, wanted);
  const promptSeconds = promptTokens / pace.pp;

  // Filling the cache is the dearest step. Only the cache's type and place change with depth.
  const deep =
    stage === "attention" ||
    entrants.some((entrant) => entrant.settings.ngl !== settings.ngl || entrant.engine !== engine);
  const depth = deep ? workload.depth : 0;
  const repeats =
    depth > 0 ? 1 : Math.min(MAX_REPEATS, Math.max(1, Math.floor(seconds / promptSeconds)));
  const genTokens = Math.max(MIN_TOKENS.generation, Math.round((pace.tg * seconds) / repeats));
  const shared = { depth, repeats, warmUp: promptSeconds < WARM_UP_LIMIT_SECONDS };
  return {
    prompt: { phase: "prompt", tokens: promptTokens, ...shared },
    generation: { phase: "generation", tokens: Math.min(workload.genTokens, genTokens), ...shared },
  };
}
