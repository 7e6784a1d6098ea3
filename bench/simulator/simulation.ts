import { DEFAULT_MARGIN_BYTES, type Engine } from "../../src/engines/engine.ts";
import type { Settings } from "../../src/engines/settings.ts";
import type { Model } from "../../src/model/model.ts";
import type { Goal, Problem, SearchControl } from "../../src/features/tune/search/problem.ts";
import { chooseWorkload } from "../../src/measure/workload.ts";
import { type Build, RECENT } from "./builds.ts";
import { simulatedEngine } from "./engine.ts";
import { DEFAULT_NOISE, Machine, noiseOf } from "./machine.ts";
import type { World } from "./memory.ts";
import { hardwareOf } from "./rig.ts";
import type { Scenario } from "./scenarios.ts";
import type { Command, Fault } from "./session.ts";
import { type Physics, roofline } from "./speed.ts";

export interface EngineOptions {
  build?: Build;
  physics?: Physics;
  fault?: Fault;
}

export interface SimulationOptions extends EngineOptions, Partial<Goal> {
  seed?: number;
  noise?: number;
  budgetSeconds?: number;
  /** What the user's own command sets, which makes it the baseline. */
  given?: Partial<Settings>;
  /** What that command does by flags that the search cannot read, as `-ot` moves experts. */
  unseen?: Partial<Settings>;
  screensInServer?: boolean;
  reservedBytes?: number;
}

/** The arguments of `search`, on a machine of their own. */
export interface Simulation {
  machine: Machine;
  world: World;
  problem: Problem;
  control: SearchControl;
  command: Command | null;
  /** Another engine on the same machine. */
  engine: (options: EngineOptions) => Engine;
}

export function simulate(
  { rig, ctx }: Scenario,
  model: Model,
  options: SimulationOptions = {},
): Simulation {
  const { seed = 1, noise = DEFAULT_NOISE, mode = "quick", minKv = "q8_0" } = options;
  const {
    marginBytes = DEFAULT_MARGIN_BYTES,
    verify = "load",
    pins = {},
    weights = null,
  } = options;
  const { unseen = {}, screensInServer = false, reservedBytes = 0 } = options;
  const given = options.given ? { ...options.given, ...pins } : null;
  const command = given && { given, unseen, screensInServer };
  const workload = options.workload ?? chooseWorkload({ ctx }, model, true).workload;
  const machine = new Machine(seed, noiseOf(noise));
  const worldOf = (build: Build = RECENT): World => ({
    rig,
    model,
    outputFirst: build.traits.outputFirst,
    reservedBytes,
  });
  const engine = ({ build = RECENT, physics = roofline, fault }: EngineOptions): Engine =>
    simulatedEngine({
      machine,
      world: worldOf(build),
      build,
      physics,
      command,
      fault: fault ?? (() => null),
    });
  const goal: Goal = { workload, mode, minKv, marginBytes, verify, pins, weights };
  const engines = [engine(options)];
  return {
    machine,
    world: worldOf(options.build),
    problem: {
      ...goal,
      model,
      hardware: hardwareOf(rig),
      engines,
      reference: null,
      given,
      reservedBytes,
      seed,
    },
    control: {
      now: () => machine.seconds,
      deadline: options.budgetSeconds ?? Infinity,
      journal: {},
    },
    command,
    engine,
  };
}
