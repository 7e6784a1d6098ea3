import {
  type Engine,
  failure,
  type Probe,
  type ProbeOutcome,
  type ServeOutcome,
  type ServeRequest,
  type Session,
} from "../../../engines/engine.ts";
import type { Phase, Settings } from "../../../engines/settings.ts";
import { steadySpeed, warmUpTokens } from "../../../engines/timed-request.ts";
import type { Model } from "../../../model/model.ts";
import { normal, type Random } from "../../../system/random.ts";
import { byLoad } from "./loads.ts";
import { SavedFills } from "./saved-fills.ts";
import type { SpeedGuess } from "./speed-guess.ts";

/** Between processes, as a standard deviation of log time. */
const NOISE = 0.03;
/** Allocating a context, and the cold start of its first work. */
const CONTEXT_SECONDS = 0.1;

/** The virtual machine of one rehearsal. */
export interface VirtualMachine {
  seconds: number;
  loads: number;
  readonly guess: SpeedGuess;
  readonly random: Random;
}

/** An engine that does no work, and moves a virtual clock by what the real one is expected to take. */
export function standIn(engine: Engine, machine: VirtualMachine): Engine {
  return { ...engine, open: (model) => new StandInSession(engine, model, machine) };
}

class StandInSession implements Session {
  readonly #engine: Engine;
  readonly #machine: VirtualMachine;
  readonly #fills: SavedFills;
  #factor = 1;

  constructor(engine: Engine, model: Model, machine: VirtualMachine) {
    this.#engine = engine;
    this.#machine = machine;
    this.#fills = new SavedFills(model);
  }

  async *measure(probes: readonly Probe[]): AsyncGenerator<[Probe, ProbeOutcome]> {
    const { instrument, screensInServer } = this.#engine.traits;
    for (const [index, job] of byLoad(this.#engine, probes).entries()) {
      const [first] = job as [Probe];
      if (instrument !== "embedded" || index > 0) this.#load(first.settings, !screensInServer);
      if (screensInServer) this.#prepare(first.settings, first.tokens, first.depth);
      for (const probe of job) {
        const { settings, phase, tokens, depth, repeats, warmUp } = probe;
        if (!screensInServer) {
          this.#machine.seconds += CONTEXT_SECONDS;
          if (warmUp) this.#run(settings, phase, phase === "prompt" ? tokens : 1, 0);
          if (depth > 0) this.#run(settings, "prompt", depth, 0);
        }
        const once = (): number => this.#run(settings, phase, tokens, depth);
        yield [probe, { samples: Array.from({ length: repeats }, once) }];
      }
    }
  }

  async serve(request: ServeRequest): Promise<ServeOutcome> {
    const { settings, automatic } = request.launch;
    const { promptTokens, genTokens, depth } = request.workload;
    const byBench = this.#engine.traits.instrument === "llama-bench" || request.withoutServer;
    if (byBench && request.checkMemory) this.#load(settings, true);
    const loadSeconds = this.#load(settings, byBench, automatic);
    this.#prepare(settings, promptTokens, depth, byBench);
    const timed = (phase: Phase, tokens: number): Promise<number> =>
      steadySpeed(tokens, async () => this.#run(settings, phase, tokens, depth));
    const tg = await timed("generation", genTokens);
    return { pp: await timed("prompt", promptTokens), tg, loadSeconds, report: null };
  }

  async generate(): ReturnType<Session["generate"]> {
    return failure("engine", "A stand-in writes no text.");
  }

  async release(): Promise<void> {}

  #load(settings: Settings, byBench: boolean, automatic = false): number {
    const machine = this.#machine;
    const seconds = machine.guess.loadSeconds(settings, automatic);
    machine.loads++;
    machine.seconds += seconds + (byBench ? 0 : machine.guess.overheadSeconds);
    this.#factor = Math.exp(NOISE * normal(machine.random));
    return seconds;
  }

  #prepare(settings: Settings, promptTokens: number, depth: number, byBench = false): void {
    this.#run(settings, "prompt", warmUpTokens(promptTokens, this.#machine.guess.onDevice), 0);
    this.#run(settings, "generation", 2, 0);
    const saves = this.#engine.traits.instrument === "llama-server" && !byBench;
    const restored = saves ? this.#fills.restore(settings, depth) : null;
    if (restored !== null) this.#machine.seconds += restored;
    else if (depth > 0) this.#run(settings, "prompt", depth, 0);
  }

  /** Gives tokens per second. */
  #run(settings: Settings, phase: Phase, tokens: number, depth: number): number {
    const { guess, random } = this.#machine;
    const jitter = this.#factor * Math.exp((NOISE / 2) * normal(random));
    const seconds = guess.seconds(settings, phase, tokens, depth) * jitter;
    this.#machine.seconds += seconds;
    return tokens / seconds;
  }
}
