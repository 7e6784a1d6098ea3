import { errorFunction, mean } from "simple-statistics";
import { SPEED_OF, type Speeds } from "../../../../measure/driver.ts";
import { PHASES, type Phase } from "../../../../engines/settings.ts";
import { cacheRank, shrinksCache } from "../../../../engines/cache-types.ts";
import { phaseKey } from "../../../../engines/compare-settings.ts";
import { CACHE_TYPES } from "../../../../model/model.ts";
import type { SearchContext } from "../context.ts";
import { type Candidate, deploymentId, type Goal, type Mode } from "../problem.ts";
import type { Trial } from "../../record.ts";

/** A smaller cache changes the model's output, so it must be proven this much faster to be used. */
export const CACHE_PREMIUM = 1.05;
/** A proof has an interval to clear, so a smaller lead in the probes is not worth the runs. */
export const CACHE_ENTRY: Readonly<Record<Mode, number>> = { quick: 1.1, thorough: 1.07 };
/** A change that gains less than this is not worth a flag. */
const CHANGE_PREMIUM = { plausible: 1.015, expectsNoGain: 1.05 } as const;
/** An entry races on while misjudging it is expected to cost this share of a request. */
const WORTH_A_ROUND: Readonly<Record<Mode, number>> = { quick: 0.01, thorough: 0.0025 };

/** A lead in standard errors: one that stands when it is measured again, and one that needs no second look. */
const LEAD_ERRORS = { proven: 2, clear: 3.5 } as const;
/** Luck seldom gives this much, so such a lead needs no second look once it is proven. */
const LARGE_LEAD = 1.08;

/** Rivals of which at most one can win. */
export interface Proposal {
  stage: string;
  rivals: readonly Candidate[];
  /** Each rival's `pace.tg` is a forecast that is surer than a probe would be. */
  forecastsGeneration?: boolean;
  /** No rival is expected to differ, so a small lead is most likely noise. */
  expectsNoGain?: boolean;
  /** A rival wins only by more than the noise of its probes. */
  mustProve?: boolean;
  /** Their effect depends on how full the cache is. */
  atDepth?: boolean;
  /** On a CPU their effect shows on a prompt of any length. */
  showsOnShortPrompts?: boolean;
  /** They are micro-batches, smallest first. Other rivals come most promising first. */
  comparesBatches?: boolean;
}

export interface Entry {
  candidate: Candidate;
  /** `null` for the incumbent, which has its row already. */
  trial: Trial | null;
  /** Entries with the same key share that phase's probes. */
  keys: Record<Phase, string>;
  /** Log tokens per second, a value for each round in which the phase was measured. */
  logSpeeds: Record<Phase, number[]>;
  state: "racing" | "judged" | "failed";
  /** Speeds, and request speed over the incumbent's, as of its last round. */
  pace: Speeds;
  ratio: number | null;
}

/** Equal for two candidates that cannot differ in speed in that phase. */
function phaseKeys(candidate: Candidate, { workload }: Goal): Entry["keys"] {
  const key = (phase: Phase): string =>
    `${phase} ${deploymentId(candidate)} ${phaseKey(candidate.settings, phase, workload.promptTokens)}`;
  return { prompt: key("prompt"), generation: key("generation") };
}

export function cannotDiffer(a: Candidate, b: Candidate, goal: Goal): boolean {
  const [ours, theirs] = [phaseKeys(a, goal), phaseKeys(b, goal)];
  return PHASES.every((phase) => ours[phase] === theirs[phase]);
}

/** The incumbent against one group: who still races, and who leads. It measures nothing itself. */
export class CandidateGroup {
  readonly proposal: Proposal;
  readonly entries: Entry[];
  readonly incumbent: Entry;
  readonly #timed: readonly Phase[];
  readonly #premium: number;
  readonly #context: SearchContext;
  #rounds = 0;

  /** Rivals that cannot differ in speed from an earlier entry are left out. */
  constructor(context: SearchContext, incumbent: Candidate, proposal: Proposal) {
    const all = [incumbent, ...proposal.rivals];
    this.entries = all
      .filter(
        (one, index) =>
          all.findIndex((other) => cannotDiffer(one, other, context.problem)) === index,
      )
      .map((candidate) => ({
        candidate,
        trial: null,
        keys: phaseKeys(candidate, context.problem),
        logSpeeds: { prompt: [], generation: [] },
        state: "racing",
        pace: candidate.pace,
        ratio: null,
      }));
    this.incumbent = this.entries[0] as Entry;
    this.proposal = proposal;
    this.#timed = proposal.forecastsGeneration ? ["prompt"] : PHASES;
    this.#premium = CHANGE_PREMIUM[proposal.expectsNoGain ? "expectsNoGain" : "plausible"];
    this.#context = context;
  }

  get racing(): Entry[] {
    return this.entries.filter((entry) => entry.state === "racing");
  }

  /** The phases to time: those in which the entries still racing can differ. */
  get phases(): Phase[] {
    return this.#timed.filter((phase) => new Set(this.racing.map((e) => e.keys[phase])).size > 1);
  }

  get settled(): boolean {
    return this.racing.length < 2;
  }

  /** The best of those that leave the output as it is. */
  get leader(): Entry | undefined {
    return this.racing
      .filter((entry) => !this.#shrinksCache(entry))
      .sort((a, b) => this.#handicappedCost(a) - this.#handicappedCost(b))[0];
  }

  /** Takes one round's speeds by key, then lets go of those whose place is clear enough. */
  score(name: string, phases: readonly Phase[], speeds: ReadonlyMap<string, number>): void {
    this.#rounds++;
    const { racing } = this;
    for (const phase of phases) {
      for (const entry of racing) {
        entry.logSpeeds[phase].push(Math.log(speeds.get(entry.keys[phase]) ?? NaN));
        entry.pace = { ...entry.pace, [SPEED_OF[phase]]: Math.exp(mean(entry.logSpeeds[phase])) };
      }
      const distinct = new Map(racing.map((e) => [e.keys[phase], e.logSpeeds[phase]]));
      this.#context.noise.observe(`${name} ${phase}`, [...distinct.values()]);
    }
    const { leader } = this;
    for (const entry of racing) {
      // Once the incumbent is out, its last figures are what the others are held against.
      entry.ratio = this.#cost(this.incumbent) / this.#cost(entry);
      if (entry === leader) continue;
      if (!leader || this.#isSettled(entry, leader)) entry.state = "judged";
    }
  }

  /** Whether its lead over the incumbent is far beyond the luck of being the best of several. */
  leadsClearly(entry: Entry): boolean {
    const ratio = entry.ratio ?? 1;
    const errors = LEAD_ERRORS[ratio >= LARGE_LEAD ? "proven" : "clear"];
    return Math.log(ratio) > errors * this.#error(entry, this.incumbent);
  }

  #isSettled(entry: Entry, leader: Entry): boolean {
    if (!this.proposal.mustProve)
      return this.#risk(entry, leader) < WORTH_A_ROUND[this.#context.problem.mode];
    return leader === this.incumbent
      ? this.#cost(entry) >= this.#cost(leader)
      : this.leadsClearly(leader);
  }

  /** The standard error of the difference between their log times. */
  #error(entry: Entry, other: Entry): number {
    const share = this.#context.objective.promptShare(other.pace);
    const shares = this.#timed
      .filter((phase) => entry.keys[phase] !== other.keys[phase])
      .map((phase) => (phase === "prompt" ? share : 1 - share));
    return (
      this.#context.noise.deviation *
      Math.hypot(...shares) *
      Math.sqrt(2 / Math.max(1, this.#rounds))
    );
  }

  /** The expected loss, in log time, from taking the present order of these two as true. */
  #risk(entry: Entry, leader: Entry): number {
    const barred =
      this.#shrinksCache(entry) &&
      cacheRank(entry.candidate.settings) > CACHE_TYPES.indexOf(this.#context.problem.minKv);
    const error = this.#error(entry, leader);
    if (barred || error === 0) return 0;
    const z = Math.abs(this.#handicappedCost(entry) - this.#handicappedCost(leader)) / error;
    const density = Math.exp(-(z ** 2) / 2) / Math.sqrt(2 * Math.PI);
    return error * (density - (z * (1 - errorFunction(z / Math.SQRT2))) / 2);
  }

  /** The log of the objective, plus what the entry must win by. */
  #handicappedCost(entry: Entry): number {
    const noise = this.proposal.mustProve
      ? LEAD_ERRORS.proven * this.#error(entry, this.incumbent)
      : 0;
    const change = entry === this.incumbent ? 1 : Math.max(this.#premium, Math.exp(noise));
    return Math.log(
      this.#cost(entry) *
        (this.#shrinksCache(entry) ? CACHE_ENTRY[this.#context.problem.mode] : change),
    );
  }

  #shrinksCache({ candidate }: Entry): boolean {
    return shrinksCache(this.incumbent.candidate.settings, candidate.settings);
  }

  #cost(entry: Entry): number {
    return this.#context.cost(entry.pace);
  }
}
