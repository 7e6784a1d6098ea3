import { errorFunction, mean } from "simple-statistics";
import type { Speeds } from "../../../engines/engine.ts";
import { cacheRank, PHASES, type Phase, phaseKey } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";
import { shrinksCache } from "./cache-rule.ts";
import type { Noise } from "./noise.ts";
import { objective, promptShare } from "./objective.ts";
import type { Candidate, Goal, Mode, Stage, Trial } from "./problem.ts";

/** A smaller cache changes the model's output, so it must be proven this much faster to be used. */
export const CACHE_PREMIUM = 1.05;
/** A proof has an interval to clear, so a smaller lead in the probes is not worth the runs. */
export const CACHE_ENTRY: Readonly<Record<Mode, number>> = { quick: 1.1, thorough: 1.07 };
/** A change that gains less than this is not worth a flag. */
const CHANGE_PREMIUM = { plausible: 1.015, doubted: 1.05 } as const;
/** An entrant races on while misjudging it is expected to cost this share of a request. */
const WORTH_A_ROUND: Readonly<Record<Mode, number>> = { quick: 0.01, thorough: 0.0025 };

/** Rivals of which at most one can win. */
export interface Group {
  stage: Stage;
  rivals: readonly Candidate[];
  /** Each rival's `pace.tg` is a forecast that is surer than a probe would be. */
  forecastsGeneration?: boolean;
  /** No rival is expected to differ, so a small lead is most likely noise. */
  doubted?: boolean;
}

export interface Entrant {
  candidate: Candidate;
  /** `null` for the incumbent, which has its row already. */
  trial: Trial | null;
  /** Entrants with the same key share that phase's probes. */
  keys: Record<Phase, string>;
  /** Log tokens per second, a value for each round in which the phase was measured. */
  logSpeeds: Record<Phase, number[]>;
  state: "racing" | "judged" | "failed";
  /** Speeds, and request speed over the incumbent's, as of its last round. */
  pace: Speeds;
  ratio: number | null;
}

/** Equal for two candidates that cannot differ in speed in that phase. */
function phaseKeys({ engine, settings }: Candidate, { workload }: Goal): Entrant["keys"] {
  const key = (phase: Phase): string =>
    `${phase} ${engine.facts.id} ${phaseKey(settings, phase, workload.promptTokens)}`;
  return { prompt: key("prompt"), generation: key("generation") };
}

export function actAlike(a: Candidate, b: Candidate, goal: Goal): boolean {
  const [ours, theirs] = [phaseKeys(a, goal), phaseKeys(b, goal)];
  return PHASES.every((phase) => ours[phase] === theirs[phase]);
}

/** The incumbent against one group: who still races, and who leads. It measures nothing itself. */
export class Heat {
  readonly stage: Stage;
  readonly entrants: Entrant[];
  readonly incumbent: Entrant;
  readonly #timed: readonly Phase[];
  readonly #premium: number;
  readonly #goal: Goal;
  readonly #noise: Noise;
  #rounds = 0;

  /** Rivals that cannot differ in speed from an earlier entrant are left out. */
  constructor(incumbent: Candidate, group: Group, goal: Goal, noise: Noise) {
    const all = [incumbent, ...group.rivals];
    this.entrants = all
      .filter((one, index) => all.findIndex((other) => actAlike(one, other, goal)) === index)
      .map((candidate) => ({
        candidate,
        trial: null,
        keys: phaseKeys(candidate, goal),
        logSpeeds: { prompt: [], generation: [] },
        state: "racing",
        pace: candidate.pace,
        ratio: null,
      }));
    this.incumbent = this.entrants[0] as Entrant;
    this.stage = group.stage;
    this.#timed = group.forecastsGeneration ? ["prompt"] : PHASES;
    this.#premium = CHANGE_PREMIUM[group.doubted ? "doubted" : "plausible"];
    this.#goal = goal;
    this.#noise = noise;
  }

  get racing(): Entrant[] {
    return this.entrants.filter((entrant) => entrant.state === "racing");
  }

  /** The phases to time: those in which the entrants still racing can differ. */
  get phases(): Phase[] {
    return this.#timed.filter((phase) => new Set(this.racing.map((e) => e.keys[phase])).size > 1);
  }

  get settled(): boolean {
    return this.racing.length < 2;
  }

  /** The best of those that leave the output as it is. */
  get leader(): Entrant | undefined {
    return this.racing
      .filter((entrant) => !this.#shrinksCache(entrant))
      .sort((a, b) => this.#burden(a) - this.#burden(b))[0];
  }

  /** Takes one round's speeds by key, then lets go of those whose place is clear enough. */
  score(name: string, phases: readonly Phase[], speeds: ReadonlyMap<string, number>): void {
    this.#rounds++;
    const { racing } = this;
    for (const phase of phases) {
      const field = phase === "prompt" ? "pp" : "tg";
      for (const entrant of racing) {
        entrant.logSpeeds[phase].push(Math.log(speeds.get(entrant.keys[phase]) ?? NaN));
        entrant.pace = { ...entrant.pace, [field]: Math.exp(mean(entrant.logSpeeds[phase])) };
      }
      const distinct = new Map(racing.map((e) => [e.keys[phase], e.logSpeeds[phase]]));
      this.#noise.observe(`${name} ${phase}`, [...distinct.values()]);
    }
    const { leader } = this;
    for (const entrant of racing) {
      // Once the incumbent is out, its last figures stand as the yardstick.
      entrant.ratio = this.#cost(this.incumbent) / this.#cost(entrant);
      if (entrant === leader) continue;
      if (!leader || this.#risk(entrant, leader) < WORTH_A_ROUND[this.#goal.mode]) {
        entrant.state = "judged";
      }
    }
  }

  /** The expected loss, in log time, from taking the present order of these two as true. */
  #risk(entrant: Entrant, leader: Entrant): number {
    const barred =
      this.#shrinksCache(entrant) &&
      cacheRank(entrant.candidate.settings) > CACHE_TYPES.indexOf(this.#goal.minKv);
    const share = promptShare(leader.pace, this.#goal);
    const shares = this.#timed
      .filter((phase) => entrant.keys[phase] !== leader.keys[phase])
      .map((phase) => (phase === "prompt" ? share : 1 - share));
    if (barred || shares.length === 0) return 0;
    const error = this.#noise.deviation * Math.hypot(...shares) * Math.sqrt(2 / this.#rounds);
    const z = Math.abs(this.#burden(entrant) - this.#burden(leader)) / error;
    const density = Math.exp(-(z ** 2) / 2) / Math.sqrt(2 * Math.PI);
    return error * (density - (z * (1 - errorFunction(z / Math.SQRT2))) / 2);
  }

  /** The log of the objective, plus what the entrant must win by. */
  #burden(entrant: Entrant): number {
    const change = entrant === this.incumbent ? 1 : this.#premium;
    return Math.log(
      this.#cost(entrant) * (this.#shrinksCache(entrant) ? CACHE_ENTRY[this.#goal.mode] : change),
    );
  }

  #shrinksCache({ candidate }: Entrant): boolean {
    return shrinksCache(this.incumbent.candidate.settings, candidate.settings);
  }

  #cost(entrant: Entrant): number {
    return objective(entrant.pace, this.#goal);
  }
}
