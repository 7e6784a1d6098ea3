import { cacheRank, changedSettings, PHASES, phaseKey } from "../engines/settings.ts";
import { CACHE_TYPES } from "../model/model.ts";
import { chooseBuild } from "./builds.ts";
import { PAIRS, roundSeconds } from "./confirm.ts";
import { type Alternative, standardSeconds } from "./follow-ups.ts";
import type { Candidate, Problem } from "./problem.ts";
import { race, raceSeconds, type Standings } from "./race.ts";
import { RACED_STAGES, type RacedStage, rivalsFor } from "./space.ts";
import type { Finalists } from "./verdict.ts";
import type { Workbench } from "./workbench.ts";

/** However dear confirmation is, the search keeps this share of the budget. */
const MIN_SEARCH_SHARE = 0.4;

/** The cheap part: from short probes, the settings that are worth confirming. */
export async function screen(
  bench: Workbench,
  deadline: number,
): Promise<{ finalists: Finalists<Candidate>; alternatives: Alternative[] }> {
  const { problem, meter, logbook } = bench;
  let baseline = null as Candidate | null;
  const earliestEnd = Number.isFinite(deadline)
    ? deadline - (1 - MIN_SEARCH_SHARE) * meter.secondsLeft
    : deadline;
  /** Sets time aside for confirmation, and tells the listener how long all will take. */
  const plan = (incumbent: Candidate, stages: readonly RacedStage[]): void => {
    const proof =
      PAIRS[problem.mode] * roundSeconds(bench, [baseline ?? incumbent, incumbent]) +
      standardSeconds(bench, incumbent);
    meter.deadline = deadline;
    const left = meter.secondsLeft;
    meter.deadline = Math.max(deadline - proof, earliestEnd);
    const races = stages.map((stage) =>
      raceSeconds(bench, stage, incumbent, rivalsFor(bench, stage, incumbent)),
    );
    logbook.emit({
      type: "time-left",
      seconds: Math.min(
        left,
        races.reduce((a, b) => a + b, proof),
      ),
    });
  };

  let { incumbent } = await chooseBuild(bench, (start) => {
    baseline = start.baseline;
    plan(start.incumbent, RACED_STAGES);
  });
  let smallerCaches: Standings["smallerCaches"] = [];
  for (const [index, stage] of RACED_STAGES.entries()) {
    plan(incumbent, RACED_STAGES.slice(index));
    const before = incumbent;
    const results = await race(bench, stage, incumbent, rivalsFor(bench, stage, incumbent));
    incumbent = combine(incumbent, results);
    if (stage !== "attention") continue;
    smallerCaches = results[0]?.smallerCaches ?? [];
    // The best micro-batch depends on how attention is done.
    if (problem.mode === "thorough" && incumbent.settings.fa !== before.settings.fa) {
      incumbent = combine(
        incumbent,
        await race(bench, "batch", incumbent, rivalsFor(bench, "batch", incumbent, "quick")),
      );
    }
  }

  const mayWin = ({ candidate }: { candidate: Candidate }): boolean =>
    cacheRank(candidate.settings) <= CACHE_TYPES.indexOf(problem.minKv);
  const exact = baseline && actsLike(baseline, incumbent, problem) ? null : incumbent;
  return {
    finalists: { baseline, exact, smallerCache: smallerCaches.findLast(mayWin)?.candidate ?? null },
    alternatives: smallerCaches
      .filter((option) => !mayWin(option))
      .map((option) => ({ reason: "below-min-kv", ...option })),
  };
}

/** Applies the winning change of each group. The groups affect different phases. */
function combine(incumbent: Candidate, results: readonly Standings[]): Candidate {
  const [first, ...rest] = results.map((standings) => standings.best);
  return rest.reduce((sum, best) => {
    const changes = changedSettings(incumbent.settings, best.settings).map((name) => [
      name,
      best.settings[name],
    ]);
    return {
      ...sum,
      settings: { ...sum.settings, ...Object.fromEntries(changes) },
      pace: { ...sum.pace, pp: best.pace.pp },
    };
  }, first ?? incumbent);
}

function actsLike(a: Candidate, b: Candidate, { workload }: Problem): boolean {
  const key = ({ engine, settings }: Candidate): string =>
    [
      engine.facts.id,
      ...PHASES.map((phase) => phaseKey(settings, phase, workload.promptTokens)),
    ].join();
  return key(a) === key(b);
}
