import { median } from "simple-statistics";
import type { Engine } from "../engines/engine.ts";
import { cacheRank, changedSettings, type Phase } from "../engines/settings.ts";
import { CACHE_TYPES } from "../model/model.ts";
import { shuffled } from "../stats/random.ts";
import { type Entrant, Heat } from "./heat.ts";
import { OutOfTime, type PlannedProbe } from "./meter.ts";
import { probeShapes } from "./probe-plan.ts";
import type { Candidate, Mode, Stage } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

const MAX_ROUNDS: Readonly<Record<Mode, number>> = { quick: 3, thorough: 4 };
/** The incumbent is measured in every round. A move this large is the machine's, not noise. */
const DRIFT_RATIO = 1.25;

export interface Standings {
  /** The leader among those that leave the output as it is. */
  best: Candidate;
  /** Leaders with a smaller cache, and their speed over `best`'s. */
  smallerCaches: { candidate: Candidate; ratio: number }[];
  /** Every rival that ran, fastest first. */
  ranking: Candidate[];
}

interface Slot {
  engine: Engine;
  probe: PlannedProbe;
}

/**
 * Races the incumbent against each group of rivals: short probes for all, longer ones for the
 * survivors, shuffled in each round. Groups run side by side so that they can share loads.
 */
export async function race(
  bench: Workbench,
  stage: Stage,
  incumbent: Candidate,
  groups: readonly Candidate[][],
): Promise<Standings[]> {
  const { logbook, problem, noise } = bench;
  const heats = groups.map((rivals) => new Heat(incumbent, rivals, problem.workload, noise));
  const name = `${logbook.trials.length}`;
  const rivals = heats.flatMap((heat) => heat.entrants.slice(1));
  for (const rival of rivals) {
    const changed = changedSettings(incumbent.settings, rival.candidate.settings);
    rival.trial = logbook.begin(stage, rival.candidate, changed);
  }
  try {
    for (let round = 0; round < MAX_ROUNDS[problem.mode]; round++) {
      const open = heats.filter((heat) => !heat.settled);
      if (open.length === 0) break;
      const speeds = await runRound(bench, stage, open, round);
      for (const heat of open) {
        heat.score(`${name}.${heats.indexOf(heat)}`, (entrant, phase) =>
          speeds.get(`${phase} ${entrant.keys[phase]}`),
        );
        showProgress(bench, heat);
      }
    }
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    logbook.warn(
      "budget-short",
      "The budget ended the search early, so a faster setting may exist.",
    );
  }
  return heats.map((heat) => conclude(bench, heat));
}

/** What a race is expected to cost, with half of its rivals surviving each round. */
export function raceSeconds(
  bench: Workbench,
  stage: Stage,
  incumbent: Candidate,
  groups: readonly Candidate[][],
): number {
  const heats = groups.map(
    (rivals) => new Heat(incumbent, rivals, bench.problem.workload, bench.noise),
  );
  const open = heats.filter((heat) => !heat.settled);
  if (open.length === 0) return 0;
  const probes = [...planRound(bench, stage, open, 0).values()].map((slot) => slot.probe);
  return 2.2 * bench.meter.measureSeconds(incumbent.engine, probes, incumbent.pace);
}

function planRound(
  bench: Workbench,
  stage: Stage,
  heats: Heat[],
  round: number,
): Map<string, Slot> {
  const field = heats.flatMap((heat) => [heat.incumbent, ...heat.racing]);
  const shapes = probeShapes(
    bench,
    stage,
    field.map((entrant) => entrant.candidate),
    round,
  );
  const slots = new Map<string, Slot>();
  for (const heat of heats) {
    for (const { candidate, keys } of heat.racing) {
      for (const phase of heat.phases) {
        const probe = { ...shapes[phase], settings: candidate.settings };
        const key = `${phase} ${keys[phase]}`;
        if (!slots.has(key)) slots.set(key, { engine: candidate.engine, probe });
      }
    }
  }
  return slots;
}

/** Gives the speed in each slot, and takes those who failed out of their heats. */
async function runRound(
  bench: Workbench,
  stage: Stage,
  heats: Heat[],
  round: number,
): Promise<Map<string, number>> {
  const slots = shuffled([...planRound(bench, stage, heats, round)], bench.random);
  const speeds = new Map<string, number>();
  const { pace } = (heats[0] as Heat).incumbent.candidate;
  for (const engine of new Set(slots.map(([, slot]) => slot.engine))) {
    const keys = new Map(
      slots.filter(([, s]) => s.engine === engine).map(([key, s]) => [s.probe, key]),
    );
    const ownPace = heats
      .flatMap((heat) => heat.entrants)
      .find((e) => e.candidate.engine === engine)?.candidate.pace;
    await bench.meter.measure(engine, [...keys.keys()], ownPace ?? pace, (probe, outcome) => {
      const key = keys.get(probe) ?? "";
      const owners = heats
        .flatMap((heat) => heat.racing)
        .filter((e) => `${probe.phase} ${e.keys[probe.phase]}` === key);
      if ("samples" in outcome) speeds.set(key, median(outcome.samples));
      for (const owner of owners) {
        if ("failure" in outcome) {
          owner.state = "failed";
          if (owner.trial) bench.logbook.fail(owner.trial, outcome.failure);
          else
            bench.logbook.warn(
              "unsteady-engine",
              `A setting that had run failed later. ${outcome.failure.message}`,
            );
        } else if (owner.trial && round === 0) {
          bench.logbook.update(owner.trial, {
            [probe.phase === "prompt" ? "pp" : "tg"]: median(outcome.samples),
          });
        }
      }
    });
  }
  return speeds;
}

function showProgress(bench: Workbench, heat: Heat): void {
  const differs = (entrant: Entrant, phase: Phase): boolean =>
    entrant.keys[phase] !== heat.incumbent.keys[phase];
  for (const entrant of heat.entrants) {
    if (entrant.trial?.status !== "running") continue;
    bench.logbook.update(entrant.trial, {
      pp: differs(entrant, "prompt") ? entrant.pace.pp : null,
      tg: differs(entrant, "generation") ? entrant.pace.tg : null,
      ratio: entrant.ratio,
      status: entrant.state === "dropped" ? "ok" : "running",
    });
  }
  // The first round's probes are shorter, so only the later ones are alike.
  for (const logs of Object.values(heat.incumbent.logSpeeds)) {
    const moved = Math.exp(Math.max(...logs.slice(1)) - Math.min(...logs.slice(1)));
    if (moved <= DRIFT_RATIO) continue;
    bench.logbook.warn(
      "drift",
      `One setting's speed moved by ${Math.round((moved - 1) * 100)}% between rounds. Heat or another program is changing this machine's speed.`,
    );
  }
}

function conclude(bench: Workbench, heat: Heat): Standings {
  const rank = cacheRank(heat.incumbent.candidate.settings);
  const measured = (entrant: Entrant | null): Entrant | null => (entrant?.ratio ? entrant : null);
  const best = measured(heat.leader(rank)) ?? heat.incumbent;
  for (const entrant of heat.entrants) {
    if (entrant.trial?.status !== "running") continue;
    bench.logbook.update(entrant.trial, {
      status: entrant.ratio === null ? "skipped" : "ok",
      chosen: entrant === best,
    });
  }
  const paced = (entrant: Entrant): Candidate => ({ ...entrant.candidate, pace: entrant.pace });
  const leaders = new Set(
    CACHE_TYPES.flatMap((_, smaller) => (smaller > rank && measured(heat.leader(smaller))) || []),
  );
  leaders.delete(best);
  return {
    best: paced(best),
    smallerCaches: [...leaders].map((e) => ({
      candidate: paced(e),
      ratio: (e.ratio ?? 1) / (best.ratio ?? 1),
    })),
    ranking: heat.entrants
      .filter((entrant) => entrant.trial && entrant.ratio !== null)
      .sort((a, b) => (b.ratio ?? 0) - (a.ratio ?? 0))
      .map(paced),
  };
}
