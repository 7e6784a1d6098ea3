import { mean } from "simple-statistics";
import { requestSeconds, type Speeds, type Workload } from "../engines/engine.ts";
import { cacheRank, PHASES, type Phase, phaseKey } from "../engines/settings.ts";
import type { Noise } from "./noise.ts";
import type { Candidate, Trial } from "./problem.ts";

/** A smaller cache changes the model's output, so it must be this much faster to be used. */
export const CACHE_PREMIUM = 1.05;
/** A change that gains less than this is not worth a flag. */
const CHANGE_PREMIUM = 1.015;
/** In standard errors: behind by this drops an entrant, and ahead by this settles its race. */
const DROP_ERRORS = 1;
const SETTLE_ERRORS = 2;

export interface Entrant {
  candidate: Candidate;
  /** `null` for the incumbent, which has its row already. */
  trial: Trial | null;
  /** Entrants with the same key share that phase's probes. */
  keys: Record<Phase, string>;
  /** Log tokens per second, a value for each round in which the phase was measured. */
  logSpeeds: Record<Phase, number[]>;
  state: "racing" | "dropped" | "failed";
  /** Speeds, and request speed over the incumbent's, as of its last round. */
  pace: Speeds;
  ratio: number | null;
}

export function entrantOf(candidate: Candidate, workload: Workload): Entrant {
  const key = (phase: Phase): string =>
    `${candidate.engine.facts.id} ${phaseKey(candidate.settings, phase, workload.promptTokens)}`;
  return {
    candidate,
    trial: null,
    keys: { prompt: key("prompt"), generation: key("generation") },
    logSpeeds: { prompt: [], generation: [] },
    state: "racing",
    pace: candidate.pace,
    ratio: null,
  };
}

/** The incumbent against its rivals: who still races, and who leads. It measures nothing itself. */
export class Heat {
  readonly entrants: Entrant[];
  readonly incumbent: Entrant;
  readonly #workload: Workload;
  readonly #noise: Noise;
  #rounds = 0;

  /** Rivals that cannot differ in speed from an earlier entrant are left out. */
  constructor(
    incumbent: Candidate,
    rivals: readonly Candidate[],
    workload: Workload,
    noise: Noise,
  ) {
    const all = [incumbent, ...rivals].map((candidate) => entrantOf(candidate, workload));
    const first = (entrant: Entrant): Entrant | undefined =>
      all.find((other) => PHASES.every((phase) => other.keys[phase] === entrant.keys[phase]));
    this.entrants = all.filter((entrant) => first(entrant) === entrant);
    this.incumbent = all[0] as Entrant;
    this.#workload = workload;
    this.#noise = noise;
  }

  get racing(): Entrant[] {
    return this.entrants.filter((entrant) => entrant.state === "racing");
  }

  /** The phases in which those still racing can differ. */
  get phases(): Phase[] {
    return PHASES.filter((phase) => new Set(this.racing.map((e) => e.keys[phase])).size > 1);
  }

  get settled(): boolean {
    if (this.#rounds === 0) return this.racing.length < 2;
    return this.racing.every((entrant) => {
      const { lead, error } = this.#lead(entrant);
      return lead > SETTLE_ERRORS * error;
    });
  }

  /** Takes one round's speeds, then drops those who are behind. */
  score(name: string, speedOf: (entrant: Entrant, phase: Phase) => number | undefined): void {
    this.#rounds++;
    const { racing } = this;
    for (const phase of this.phases) {
      for (const entrant of racing)
        entrant.logSpeeds[phase].push(Math.log(speedOf(entrant, phase) ?? NaN));
      const distinct = new Map(
        racing.map((entrant) => [entrant.keys[phase], entrant.logSpeeds[phase]]),
      );
      this.#noise.observe(`${name} ${phase}`, [...distinct.values()]);
    }
    for (const entrant of racing) {
      const speed = (phase: Phase, otherwise: number): number =>
        entrant.logSpeeds[phase].length > 0 ? Math.exp(mean(entrant.logSpeeds[phase])) : otherwise;
      entrant.pace = {
        pp: speed("prompt", entrant.pace.pp),
        tg: speed("generation", entrant.pace.tg),
      };
    }
    // Once the incumbent is out, its last figures stand as the yardstick.
    for (const entrant of racing)
      entrant.ratio = this.#seconds(this.incumbent) / this.#seconds(entrant);
    const behind = racing.filter((entrant) => {
      const { lead, error } = this.#lead(entrant);
      return lead < -DROP_ERRORS * error;
    });
    for (const entrant of behind) entrant.state = "dropped";
  }

  /** The leader among those whose cache is no smaller than `rank`. */
  leader(rank: number): Entrant | null {
    const eligible = this.racing.filter((entrant) => cacheRank(entrant.candidate.settings) <= rank);
    return eligible.sort((a, b) => this.#burden(a) - this.#burden(b))[0] ?? null;
  }

  /** A smaller cache races against all; nothing is ever dropped for one. */
  #lead(entrant: Entrant): { lead: number; error: number } {
    const rank = cacheRank(entrant.candidate.settings);
    const [rival] = this.racing
      .filter((other) => other !== entrant && cacheRank(other.candidate.settings) <= rank)
      .sort((a, b) => this.#burden(a) - this.#burden(b));
    if (!rival) return { lead: Infinity, error: 0 };
    const promptShare = this.#workload.promptTokens / rival.pace.pp / this.#seconds(rival);
    const shares = PHASES.filter((phase) => entrant.keys[phase] !== rival.keys[phase]).map(
      (phase) => (phase === "prompt" ? promptShare : 1 - promptShare),
    );
    const error = this.#noise.deviation * Math.hypot(...shares) * Math.sqrt(2 / this.#rounds);
    return { lead: this.#burden(rival) - this.#burden(entrant), error };
  }

  /** Log request time, plus what the entrant must win by. */
  #burden(entrant: Entrant): number {
    const steps =
      cacheRank(entrant.candidate.settings) - cacheRank(this.incumbent.candidate.settings);
    const premium =
      steps > 0 ? CACHE_PREMIUM ** steps : entrant === this.incumbent ? 1 : CHANGE_PREMIUM;
    return Math.log(this.#seconds(entrant) * premium);
  }

  #seconds(entrant: Entrant): number {
    return requestSeconds(entrant.pace, this.#workload);
  }
}
