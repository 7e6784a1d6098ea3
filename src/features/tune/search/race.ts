import { median } from "simple-statistics";
import type { Failure, Speeds } from "../../../engines/engine.ts";
import { changedSettings, PHASES } from "../../../engines/settings.ts";
import { shuffled } from "../../../system/random.ts";
import { shrinksCache } from "./cache-rule.ts";
import { type Entrant, type Group, Heat } from "./heat.ts";
import { OutOfTime, OVERRUN } from "./meter.ts";
import { byEngine, planRound, probeDepth, type Slot } from "./probe-plan.ts";
import type { Candidate, Mode } from "./problem.ts";
import type { Workbench } from "./workbench.ts";

const MAX_ROUNDS: Readonly<Record<Mode, number>> = { quick: 3, thorough: 4 };
/** The usual cost of a whole race over that of its first round. */
const COST_IN_ROUNDS: Readonly<Record<Mode, number>> = { quick: 1.25, thorough: 2 };

/** A candidate and its speed over another's. */
export interface Rated {
  candidate: Candidate;
  ratio: number;
}

export interface Standings {
  /** The winners of all groups together, against the incumbent. Its output is the incumbent's. */
  best: Rated;
  /** `best` with each smaller cache that ran, against `best`. */
  smallerCaches: Rated[];
  /** Every rival that ran, fastest first. */
  ranking: Candidate[];
}

/**
 * Races the incumbent against each group of rivals: short probes for all, longer ones for those
 * still in doubt, shuffled in each round. Groups run side by side so that they can share loads.
 */
export async function race(
  bench: Workbench,
  incumbent: Candidate,
  groups: readonly Group[],
): Promise<Standings> {
  const { logbook, problem, noise } = bench;
  const { lean } = bench.meter;
  const heats = (lean ? affordable(bench, incumbent, groups) : groups).map(
    (group) => new Heat(incumbent, group, problem, noise),
  );
  const name = logbook.trials.length;
  const depth = probeDepth(bench, unsettled(heats));
  for (const { stage, entrants } of heats) {
    for (const rival of entrants.slice(1)) {
      rival.trial = logbook.begin(stage, rival.candidate, incumbent.settings);
    }
  }
  try {
    for (let round = 0; round < (lean ? 1 : MAX_ROUNDS[problem.mode]); round++) {
      const open = unsettled(heats).map((heat) => ({ heat, phases: heat.phases }));
      if (open.length === 0) break;
      const speeds = await runRound(bench, unsettled(heats), round);
      for (const { heat, phases } of open) {
        heat.score(`${name}.${heats.indexOf(heat)}`, phases, speeds);
        showProgress(bench, heat);
      }
    }
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    logbook.cutShort();
  }
  return conclude(bench, incumbent, heats, depth);
}

export function raceSeconds(
  bench: Workbench,
  incumbent: Candidate,
  groups: readonly Group[],
): number {
  const { problem, noise, meter } = bench;
  const open = unsettled(groups.map((group) => new Heat(incumbent, group, problem, noise)));
  if (open.length === 0) return 0;
  const probes = planRound(bench, open, 0).map((slot) => slot.probe);
  const round = meter.measureSeconds(incumbent.engine, probes, incumbent.pace);
  return (meter.lean ? 1 : COST_IN_ROUNDS[problem.mode]) * round;
}

/** Leaves out rivals, the least promising first, until the budget allows a round. */
function affordable(bench: Workbench, incumbent: Candidate, groups: readonly Group[]): Group[] {
  const kept = [...groups];
  while (OVERRUN * raceSeconds(bench, incumbent, kept) > Math.max(0, bench.meter.secondsLeft)) {
    const most = Math.max(...kept.map(({ rivals }) => rivals.length));
    const index = kept.findLastIndex(({ rivals }) => rivals.length === most);
    const { rivals, ...group } = kept[index] as Group;
    // Micro-batches come smallest first, and all else most promising first.
    kept[index] = {
      ...group,
      rivals: group.stage === "batch" ? rivals.slice(1) : rivals.slice(0, -1),
    };
    bench.logbook.cutShort();
  }
  return kept;
}

function unsettled(heats: readonly Heat[]): Heat[] {
  return heats.filter((heat) => !heat.settled);
}

/** Gives the speed in each slot, and takes those who failed out of their heats. */
async function runRound(
  bench: Workbench,
  heats: Heat[],
  round: number,
): Promise<Map<string, number>> {
  const { logbook, meter } = bench;
  const { incumbent, stage } = heats[0] as Heat;
  const speeds = new Map<string, number>();
  const owners = ({ key, probe }: Slot): Entrant[] =>
    heats.flatMap((heat) => heat.racing).filter(({ keys }) => keys[probe.phase] === key);
  const retire = (slot: Slot, failure: Failure): void => {
    for (const owner of owners(slot)) {
      owner.state = "failed";
      if (owner.trial) logbook.fail(owner.trial, failure);
    }
  };
  const measure = async (
    slots: Slot[],
    onFailure: (slot: Slot, failure: Failure) => void,
  ): Promise<void> => {
    for (const [engine, own] of byEngine(slots)) {
      const probes = own.map((slot) => slot.probe);
      const timed = engine === incumbent.candidate.engine ? incumbent : (own[0] as Slot);
      await meter.measure(engine, probes, timed.candidate.pace, (probe, outcome) => {
        const slot = own[probes.indexOf(probe)] as Slot;
        if ("failure" in outcome) return onFailure(slot, outcome.failure);
        const speed = median(outcome.samples);
        speeds.set(slot.key, speed);
        for (const { trial } of round === 0 ? owners(slot) : []) {
          if (trial)
            logbook.update(trial, probe.phase === "prompt" ? { pp: speed } : { tg: speed });
        }
      });
    }
  };

  // The incumbent has run before, and one failure must not hand the race to a slower rival.
  const again: Slot[] = [];
  await measure(shuffled(planRound(bench, heats, round), bench.random), (slot, failure) => {
    if (slot.key !== incumbent.keys[slot.probe.phase]) return retire(slot, failure);
    if (again.push(slot) === 1) logbook.stumble(stage, incumbent.candidate, failure);
  });
  await measure(again, retire);
  return speeds;
}

function showProgress({ logbook }: Workbench, { entrants, incumbent }: Heat): void {
  for (const { trial, keys, logSpeeds, pace, ratio, state } of entrants) {
    if (trial?.status !== "running") continue;
    const [pp, tg] = PHASES.map(
      (phase) => keys[phase] !== incumbent.keys[phase] && logSpeeds[phase].length > 0,
    );
    const status = state === "judged" ? "ok" : "running";
    const speeds = { pp: pp ? pace.pp : null, tg: tg ? pace.tg : null };
    logbook.update(trial, { ...speeds, against: incumbent.pace, ratio, status });
  }
  // The first round's probes are shorter, so only the later ones are alike.
  for (const logs of Object.values(incumbent.logSpeeds)) {
    logbook.watchDrift(logs.slice(1).map(Math.exp));
  }
}

function conclude(
  { logbook }: Workbench,
  incumbent: Candidate,
  heats: readonly Heat[],
  depth: number,
): Standings {
  const winners = heats.map(({ leader, incumbent: own }) => (leader?.ratio ? leader : own));
  const rivals = heats.flatMap((heat) => heat.entrants.slice(1));
  for (const rival of rivals) {
    if (rival.trial?.status !== "running") continue;
    const status = rival.ratio === null ? "skipped" : "ok";
    logbook.update(rival.trial, { status, chosen: winners.includes(rival) });
  }
  const ran = rivals
    .filter((rival) => rival.state !== "failed" && rival.ratio !== null)
    .sort((a, b) => (b.ratio ?? 0) - (a.ratio ?? 0));
  const best = combine(incumbent, heats, winners, depth);
  const smallerCaches = ran
    .filter(({ candidate }) => shrinksCache(incumbent.settings, candidate.settings))
    .map((rival): Rated => {
      const picks = heats.map((heat, index) =>
        heat.entrants.includes(rival) ? rival : (winners[index] as Entrant),
      );
      const { candidate, ratio } = combine(incumbent, heats, picks, depth);
      return { candidate, ratio: ratio / best.ratio };
    });
  return { best, smallerCaches, ranking: ran.map((rival) => rival.candidate) };
}

/** Makes the change of one entrant from each heat, taking their effects to multiply. */
function combine(
  incumbent: Candidate,
  heats: readonly Heat[],
  picks: readonly Entrant[],
  depth: number,
): Rated {
  const timed = (phase: "prompt" | "generation"): Entrant | undefined =>
    heats.map((heat) => heat.incumbent).find(({ logSpeeds }) => logSpeeds[phase].length > 0);
  const pace: Speeds = {
    pp: (timed("prompt") ?? incumbent).pace.pp,
    tg: (timed("generation") ?? incumbent).pace.tg,
  };
  let candidate = { ...incumbent, pace, ...(timed("generation") && { paceDepth: depth }) };
  let ratio = 1;
  for (const [index, pick] of picks.entries()) {
    const own = (heats[index] as Heat).incumbent;
    if (pick === own) continue;
    const { engine, settings } = pick.candidate;
    const changes = changedSettings(incumbent.settings, settings).map((n) => [n, settings[n]]);
    candidate = {
      ...candidate,
      engine,
      settings: { ...candidate.settings, ...Object.fromEntries(changes) },
    };
    pace.pp *= pick.pace.pp / own.pace.pp;
    pace.tg *= pick.pace.tg / own.pace.tg;
    ratio *= pick.ratio ?? 1;
  }
  return { candidate, ratio };
}
