import { median } from "simple-statistics";
import type { Failure } from "../../../../engines/engine.ts";
import { SPEED_OF, type Speeds } from "../../../../measure/driver.ts";
import { type Phase, PHASES, type Settings } from "../../../../engines/settings.ts";
import { changedSettings, pickSettings } from "../../../../engines/compare-settings.ts";
import { shuffled } from "../../../../system/random.ts";
import { shrinksCache } from "../../../../engines/cache-types.ts";
import { type Entry, type Proposal, CandidateGroup } from "./group.ts";
import { OVERRUN, unlessOutOfTime } from "../runner.ts";
import type { Cost } from "../costs.ts";
import { byDeployment, planRound, probeDepth, type Slot } from "./probe-plan.ts";
import { failedForLogits } from "./probe-room.ts";
import { type Candidate, type Mode, sameDeployment } from "../problem.ts";
import type { SearchContext } from "../context.ts";

const MAX_ROUNDS: Readonly<Record<Mode, number>> = { quick: 3, thorough: 4 };
/** The usual cost of a whole race over that of its first round. */
const COST_IN_ROUNDS: Readonly<Record<Mode, number>> = { quick: 1.25, thorough: 2 };

/** A candidate and its speed over another's. */
export interface Rated {
  candidate: Candidate;
  ratio: number;
}

/** The change that won a group. */
export interface Adopted {
  /** The values that it replaced. */
  undo: Partial<Settings>;
  ratio: number;
  proposal: Proposal;
  /** Its lead was far beyond the noise. */
  clear: boolean;
}

export interface Standings {
  adopted: Adopted[];
  /** The winners of all groups together, against the incumbent. Its output is the incumbent's. */
  best: Rated;
  /** `best` with each change that ran and may alter the output, against `best`. */
  lossy: Rated[];
  /** Every rival that ran, fastest first. */
  ranking: Candidate[];
}

/**
 * Races the incumbent against each group of rivals: short probes for all, longer ones for those
 * still in doubt, shuffled in each round. Groups run side by side so that they can share loads.
 */
export async function race(
  context: SearchContext,
  incumbent: Candidate,
  proposals: readonly Proposal[],
): Promise<Standings> {
  const { log, problem } = context;
  const { slowLoads } = context.runner;
  const groups = (slowLoads ? affordable(context, incumbent, proposals) : proposals).map(
    (proposal) => new CandidateGroup(context, incumbent, proposal),
  );
  const name = log.trials.length;
  const depth = probeDepth(context, unsettled(groups));
  for (const { proposal, entries } of groups) {
    for (const rival of entries.slice(1)) {
      rival.trial = log.begin(proposal.stage, rival.candidate, incumbent.settings, depth);
    }
  }
  let cut = false;
  for (let round = 0; !cut && round < (slowLoads ? 1 : MAX_ROUNDS[problem.mode]); round++) {
    const open = unsettled(groups).map((group) => ({ group, phases: group.phases }));
    if (open.length === 0) break;
    const speeds = new Map<string, number>();
    const whole = await unlessOutOfTime(
      runRound(context, unsettled(groups), round, speeds).then(() => true),
    );
    for (const { group, phases } of open) {
      if (!whole && (round > 0 || !keepTimed(group, phases, speeds))) continue;
      group.score(`${name}.${groups.indexOf(group)}`, phases, speeds);
      showProgress(context, group);
    }
    cut = !whole;
  }
  const standings = conclude(context, incumbent, groups, depth);
  if (cut) log.cutShort();
  return standings;
}

/** What that race is expected to take, and how many rivals it has. */
export function raceCost(
  context: SearchContext,
  incumbent: Candidate,
  proposals: readonly Proposal[],
): Cost & { rivals: number } {
  const { problem, runner } = context;
  const open = unsettled(proposals.map((one) => new CandidateGroup(context, incumbent, one)));
  if (open.length === 0) return { loads: 0, seconds: 0, rivals: 0 };
  const { loads, seconds } = runner.costs.probingCost(
    incumbent,
    planRound(context, open, 0).map((slot) => slot.probe),
  );
  const rounds = runner.slowLoads ? 1 : COST_IN_ROUNDS[problem.mode];
  const rivals = open.reduce((sum, { entries }) => sum + entries.length - 1, 0);
  return { loads: rounds * loads, seconds: rounds * seconds, rivals };
}

/** Leaves out rivals, the least promising first, until the budget allows a round. */
function affordable(
  context: SearchContext,
  incumbent: Candidate,
  proposals: readonly Proposal[],
): Proposal[] {
  const kept = [...proposals];
  while (
    OVERRUN * raceCost(context, incumbent, kept).seconds >
    Math.max(0, context.runner.secondsLeft)
  ) {
    const most = Math.max(...kept.map(({ rivals }) => rivals.length));
    const index = kept.findLastIndex(({ rivals }) => rivals.length === most);
    const { rivals, ...proposal } = kept[index] as Proposal;
    kept[index] = {
      ...proposal,
      rivals: proposal.comparesBatches ? rivals.slice(1) : rivals.slice(0, -1),
    };
    context.log.cutShort();
  }
  return kept;
}

function unsettled(groups: readonly CandidateGroup[]): CandidateGroup[] {
  return groups.filter((group) => !group.settled);
}

/** After a first round that the budget cut off, leaves those who were timed, if the incumbent was. */
function keepTimed(
  group: CandidateGroup,
  phases: readonly Phase[],
  speeds: ReadonlyMap<string, number>,
): boolean {
  const timed = ({ keys }: Entry): boolean => phases.every((phase) => speeds.has(keys[phase]));
  if (!timed(group.incumbent)) return false;
  for (const entry of group.racing) if (!timed(entry)) entry.state = "failed";
  return true;
}

/** Puts the speed of each slot in `speeds`, and takes those who failed out of their groups. */
async function runRound(
  context: SearchContext,
  groups: CandidateGroup[],
  round: number,
  speeds: Map<string, number>,
): Promise<void> {
  const { log, runner } = context;
  const { incumbent, proposal } = groups[0] as CandidateGroup;
  const owners = ({ key, probe }: Slot): Entry[] =>
    groups.flatMap((group) => group.racing).filter(({ keys }) => keys[probe.phase] === key);
  const retire = (slot: Slot, failure: Failure): void => {
    for (const owner of owners(slot)) {
      owner.state = "failed";
      if (owner.trial) log.fail(owner.trial, failure);
    }
  };
  const measure = async (
    slots: Slot[],
    onFailure: (slot: Slot, failure: Failure) => void,
  ): Promise<void> => {
    for (const own of byDeployment(slots)) {
      const probes = own.map((slot) => slot.probe);
      const { candidate } = own[0] as Slot;
      const on = sameDeployment(candidate, incumbent.candidate) ? incumbent.candidate : candidate;
      await runner.probe(on, probes, (probe, outcome) => {
        const slot = own[probes.indexOf(probe)] as Slot;
        if ("failure" in outcome) return onFailure(slot, outcome.failure);
        const speed = median(outcome.samples);
        speeds.set(slot.key, speed);
        for (const { trial } of round === 0 ? owners(slot) : []) {
          if (trial) log.update(trial, { [SPEED_OF[probe.phase]]: speed });
        }
      });
    }
  };

  // The incumbent has run before, and one failure must not hand the race to a slower rival.
  const again: Slot[] = [];
  const tooLarge: Slot[] = [];
  await measure(shuffled(planRound(context, groups, round), context.random), (slot, failure) => {
    if (failedForLogits(context, slot, failure)) return void tooLarge.push(slot);
    if (slot.key !== incumbent.keys[slot.probe.phase]) return retire(slot, failure);
    if (again.push(slot) === 1) log.noteRetry(proposal.stage, incumbent.candidate, failure);
  });
  if (tooLarge.length === 0) return measure(again, retire);
  // Now all are planned for the server, whose speeds do not compare with those so far.
  speeds.clear();
  return runRound(context, groups, round, speeds);
}

function showProgress({ log }: SearchContext, { entries, incumbent }: CandidateGroup): void {
  for (const { trial, keys, logSpeeds, pace, ratio, state } of entries) {
    if (trial?.status !== "running") continue;
    const [pp, tg] = PHASES.map(
      (phase) => keys[phase] !== incumbent.keys[phase] && logSpeeds[phase].length > 0,
    );
    const status = state === "judged" ? "ok" : "running";
    const speeds = { pp: pp ? pace.pp : null, tg: tg ? pace.tg : null };
    log.update(trial, { ...speeds, against: incumbent.pace, ratio, status });
  }
  // The first round's probes are shorter, so only the later ones are alike.
  for (const logs of Object.values(incumbent.logSpeeds)) {
    log.watchDrift(logs.slice(1).map(Math.exp));
  }
}

function conclude(
  { log }: SearchContext,
  incumbent: Candidate,
  groups: readonly CandidateGroup[],
  depth: number,
): Standings {
  const winners = groups.map(({ leader, incumbent: own }) => (leader?.ratio ? leader : own));
  const rivals = groups.flatMap((group) => group.entries.slice(1));
  for (const rival of rivals) {
    if (rival.trial?.status !== "running") continue;
    const status = rival.ratio === null ? "skipped" : "ok";
    log.update(rival.trial, { status, chosen: winners.includes(rival) });
  }
  const ran = rivals
    .filter((rival) => rival.state !== "failed" && rival.ratio !== null)
    .sort((a, b) => (b.ratio ?? 0) - (a.ratio ?? 0));
  const best = combine(incumbent, groups, winners, depth);
  const lossy = ran
    .filter(({ candidate }) => shrinksCache(incumbent.settings, candidate.settings))
    .map((rival): Rated => {
      const picks = groups.map((group, index) =>
        group.entries.includes(rival) ? rival : (winners[index] as Entry),
      );
      const { candidate, ratio } = combine(incumbent, groups, picks, depth);
      return { candidate, ratio: ratio / best.ratio };
    });
  const adopted = groups.flatMap((group, index): Adopted | [] => {
    const winner = winners[index] as Entry;
    if (winner === group.incumbent) return [];
    const undo = pickSettings(
      incumbent.settings,
      changedSettings(incumbent.settings, winner.candidate.settings),
    );
    return {
      undo,
      ratio: winner.ratio ?? 1,
      proposal: group.proposal,
      clear: group.leadsClearly(winner),
    };
  });
  return { adopted, best, lossy, ranking: ran.map((rival) => rival.candidate) };
}

/** Makes the change of one entry from each group, taking their effects to multiply. */
function combine(
  incumbent: Candidate,
  groups: readonly CandidateGroup[],
  picks: readonly Entry[],
  depth: number,
): Rated {
  const timed = (phase: "prompt" | "generation"): Entry | undefined =>
    groups.map((group) => group.incumbent).find(({ logSpeeds }) => logSpeeds[phase].length > 0);
  const pace: Speeds = {
    pp: (timed("prompt") ?? incumbent).pace.pp,
    tg: (timed("generation") ?? incumbent).pace.tg,
  };
  let candidate = { ...incumbent, pace, ...(timed("generation") && { paceDepth: depth }) };
  let ratio = 1;
  for (const [index, pick] of picks.entries()) {
    const own = (groups[index] as CandidateGroup).incumbent;
    if (pick === own) continue;
    const { engine, model, settings } = pick.candidate;
    const changes = pickSettings(settings, changedSettings(incumbent.settings, settings));
    candidate = { ...candidate, settings: { ...candidate.settings, ...changes } };
    if (!sameDeployment(pick.candidate, incumbent)) candidate = { ...candidate, engine, model };
    pace.pp *= pick.pace.pp / own.pace.pp;
    pace.tg *= pick.pace.tg / own.pace.tg;
    ratio *= pick.ratio ?? 1;
  }
  return { candidate, ratio };
}
