import { WorkError } from "../../../system/errors.ts";
import { formatBytes } from "../../../system/units.ts";
import type { Engine, Failure } from "../../../engines/engine.ts";
import { cacheRank, type Settings, settingsProblem } from "../../../engines/settings.ts";
import { CACHE_TYPES, type CacheType, totalBytes } from "../../../model/model.ts";
import { isPassing } from "./confirm.ts";
import { slowestPace } from "./cost.ts";
import { backOff, findEdge, type Placed } from "./edge.ts";
import { adoptOwnPlacement } from "./own-placement.ts";
import { hasPins, placementOf, spellPins, withPins } from "./pins.ts";
import type { Candidate } from "./problem.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

/** No setting runs the model on one engine. */
export class CannotStart extends WorkError {}

export interface Start {
  /** The user's command, or else the engine's defaults and the pins; `null` if those do not load. */
  baseline: Candidate | null;
  /** A setting that loads at the real context, to search from. */
  incumbent: Candidate;
}

/** Checks that the model loads on this engine, with its defaults or else with anything. */
export async function startEngine(bench: Workbench, engine: Engine): Promise<Start> {
  const { model, given, pins } = bench.problem;
  const defaults: Candidate = {
    engine,
    settings: bench.defaults(engine),
    automatic: given !== null || !hasPins(pins),
    pace: slowestPace(model),
  };
  const tryDefaults = (): Promise<Placed> =>
    defaults.automatic && engine.traits.placesItself
      ? placedByEngine(bench, defaults)
      : findEdge(bench, "defaults", defaults);
  let baseline = await tryDefaults();
  // Without a baseline there is no gain to show, so one crash does not settle it.
  if ("failure" in baseline && baseline.failure && isPassing(baseline.failure)) {
    baseline = await tryDefaults();
  }
  if (!("failure" in baseline)) return { baseline, incumbent: { ...baseline, automatic: false } };

  let { failure } = baseline;
  if (given) throw commandFails(failure);
  for (const settings of pinnedRescues(bench, defaults, failure)) {
    if (failure?.kind === "model" || failure?.kind === "engine") break;
    const rescued = await findEdge(bench, "offload", { ...defaults, settings, automatic: false });
    if (!("failure" in rescued)) return { baseline: null, incumbent: rescued };
    failure = rescued.failure ?? failure;
  }
  throw cannotLoad(bench, defaults, failure);
}

/** What an engine chose for itself may leave room, or be a placement that no flag can spell. */
export async function ownEdge(bench: Workbench, loaded: Candidate): Promise<Candidate> {
  const edge = await findEdge(bench, "offload", loaded, loaded);
  const chosen = "failure" in edge ? loaded : edge;
  bench.logbook.choose(chosen);
  return chosen;
}

async function placedByEngine(bench: Workbench, defaults: Candidate): Promise<Placed> {
  const placer = bench.placer(defaults.engine);
  const { given } = bench.problem;
  const placed = placer.place(defaults.settings);
  const expected = given ? commandPlacement(given, defaults.settings, placed) : placed;
  if (!expected) return { failure: null };
  const candidate = { ...defaults, settings: expected };
  const { trial, outcome } = await bench.tryOut("defaults", candidate, expected);
  if ("failure" in outcome) {
    if (!given && outcome.failure.kind === "out-of-memory" && placer.fullness(expected) > 0) {
      await backOff(bench, "offload", { ...candidate, automatic: false }, outcome.failure);
    }
    return outcome;
  }
  const settings = adoptOwnPlacement(bench.problem, placer, expected, outcome.report);
  bench.logbook.update(trial, { settings });
  return { ...defaults, settings, pace: { pp: outcome.pp, tg: outcome.tg } };
}

/** A command that sets `-ngl` leaves the server nothing to place. */
function commandPlacement(
  given: Partial<Settings>,
  own: Settings,
  placed: Settings | null,
): Settings {
  return given.ngl !== undefined || !placed ? own : { ...placed, ...placementOf(given) };
}

function commandFails(failure: Failure | null): WorkError {
  const fixes: Partial<Record<Failure["kind"], string>> = {
    "out-of-memory":
      "A server that is already running may hold the memory. Stop it, or make the command fit.",
    timeout: "If this machine is merely slow, allow more time with --timeout.",
  };
  return new WorkError(
    "command-does-not-start",
    `The command does not start. ${failure?.message ?? ""}`.trim(),
    (failure && fixes[failure.kind]) ?? "Mend it, so that it runs by itself.",
  );
}

/** Without those that the pins turn into one already tried. */
function pinnedRescues(bench: Workbench, defaults: Candidate, failure: Failure | null): Settings[] {
  const { model, pins } = bench.problem;
  const options = rescues(bench, defaults, failure);
  if (!hasPins(pins)) return options;
  const pinned = [defaults.settings, ...options.map((option) => withPins(option, pins))];
  return pinned
    .filter((one, index) => pinned.findIndex((other) => sameSettings(one, other)) === index)
    .filter((one, index) => index > 0 && settingsProblem(one, model) === null);
}

/** What else to try when the defaults fail, least drastic first. */
function rescues(
  bench: Workbench,
  { engine, settings }: Candidate,
  failure: Failure | null,
): Settings[] {
  const { model, minKv, hardware } = bench.problem;
  const batch = engine.facts.settings.includes("batch") ? settings.batch : 128;
  const small = { ...settings, ubatch: 128, batch };
  if (failure && failure.kind !== "out-of-memory") {
    const threads = Math.min(settings.threads, hardware.cpu.usableThreads);
    const plain = { ...settings, threads, threadsBatch: threads };
    return [
      { ...plain, fa: !settings.fa },
      { ...plain, ubatch: 128, batch },
    ];
  }
  const caches = CACHE_TYPES.slice(0, CACHE_TYPES.indexOf(minKv) + 1)
    .map((type) => ({ ...small, fa: true, ctk: type, ctv: type }))
    .filter((option) => settingsProblem(option, model) === null);
  return [settings, ...caches];
}

function cannotLoad(bench: Workbench, defaults: Candidate, failure: Failure | null): WorkError {
  const { id } = defaults.engine.facts;
  const { pins } = bench.problem;
  if (hasPins(pins) && failure && failure.kind !== "model" && failure.kind !== "engine") {
    return new CannotStart(
      "pin-does-not-load",
      `With ${spellPins(pins)} pinned, nothing loads on ${id}. ${failure.message}`,
      `Change or drop a --pin${failure.kind === "out-of-memory" ? ", or lower --ctx" : ""}.`,
    );
  }
  if (failure && failure.kind !== "out-of-memory") {
    const fixes: Partial<Record<Failure["kind"], string>> = {
      model: "Use a newer build of the engine, or another GGUF of this model.",
      timeout: "If this machine is merely slow, allow more time with --timeout.",
    };
    const fix = fixes[failure.kind] ?? "Try another build with --engine.";
    return new CannotStart(
      "model-does-not-load",
      `${id} cannot run this model. ${failure.message}`,
      fix,
    );
  }
  const { ctx } = bench.problem.workload;
  const placer = bench.placer(defaults.engine);
  const need = totalBytes(placer.layout(defaults.settings).host);
  const cause =
    failure?.message ??
    `It needs ${formatBytes(need)}, and ${formatBytes(placer.ramBytes)} of RAM is available.`;
  const fix =
    (hasPins(pins) ? `Change or drop a --pin (${spellPins(pins)}), or lower --ctx.` : null) ??
    (failure ? null : whatWouldFit(bench, defaults)) ??
    "Lower --ctx, free some memory, or use a smaller quantisation of the model.";
  return new CannotStart(
    "nothing-fits",
    `No setting fits a context of ${ctx} on ${id}. ${cause}`,
    fix,
  );
}

function whatWouldFit(bench: Workbench, { engine, settings }: Candidate): string | null {
  const { model, workload, minKv } = bench.problem;
  const placer = bench.placer(engine);
  const withCache = (type: CacheType): Settings => ({
    ...settings,
    ubatch: 128,
    fa: true,
    ctk: type,
    ctv: type,
  });
  const smallerCache = CACHE_TYPES.map(withCache).find(
    (option) =>
      cacheRank(option) > CACHE_TYPES.indexOf(minKv) &&
      !settingsProblem(option, model) &&
      placer.place(option),
  );
  let ctx = 2 ** Math.ceil(Math.log2(workload.ctx) - 1);
  while (ctx >= 512 && !placer.ramHolds(withCache("f16"), ctx)) ctx /= 2;
  const ways = [
    ctx >= 512 && `--ctx ${ctx}`,
    smallerCache && `--min-kv ${smallerCache.ctk}`,
  ].filter(Boolean);
  return ways.length > 0 ? `By the estimate, it fits with ${ways.join(", or with ")}.` : null;
}
