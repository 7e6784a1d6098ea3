import { makeModel } from "../../bench/simulator/models.ts";
import { SCENARIOS } from "../../bench/simulator/scenarios.ts";
import { simulate } from "../../bench/simulator/simulation.ts";
import { bestSetting, bestSoFar, fittingSeconds, launched } from "../../bench/simulator/truth.ts";
import { search } from "../../src/features/tune/search/search.ts";
import { tempFolder } from "../support/folders.ts";

const folder = tempFolder();
const [models, bests] = [new Map(), new Map()];

export const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);
export const failureOf = (kind) => ({ kind, message: `A ${kind}.`, device: null, buffer: null });
export const warningIds = ({ warnings }) => warnings.map((warning) => warning.id);

export function modelNamed(name) {
  if (!models.has(name)) models.set(name, makeModel(name, folder));
  return models.get(name);
}

/** A scenario, by name or whole, ready to search. `calls` lists what the engine was asked to time. */
export async function prepare(named, { fault, ...options } = {}) {
  const scenario = SCENARIOS[named] ?? named;
  const [calls, events] = [[], []];
  const simulation = simulate(scenario, await modelNamed(scenario.model), {
    ...options,
    fault(settings, tokens) {
      calls.push(settings);
      return fault?.(settings, tokens, calls.length - 1) || null;
    },
  });
  simulation.control.onEvent = (event) => events.push({ ...event, at: simulation.machine.seconds });
  return { ...simulation, calls, events };
}

/** `seconds` is the winner's true time for a request, and `null` if it does not fit. */
export async function finish(simulation) {
  const outcome = await search(simulation.problem, simulation.control);
  const settings = launched(simulation, outcome.winner.candidate);
  const leader = bestSoFar(outcome, simulation.problem.mode);
  return {
    ...simulation,
    ...outcome,
    settings,
    bestSoFar: leader === outcome.winner ? null : leader,
    spent: outcome.seconds,
    seconds: fittingSeconds(simulation, settings),
  };
}

export async function tune(scenario, options) {
  return finish(await prepare(scenario, options));
}

/** Trying every setting takes seconds, so it is done once. */
export function best(scenario) {
  if (!bests.has(scenario)) bests.set(scenario, prepare(scenario).then(bestSetting));
  return bests.get(scenario);
}

export function withGpus(name, gpus) {
  return { ...SCENARIOS[name], rig: { ...SCENARIOS[name].rig, gpus } };
}
