import type { Failure } from "../../../engines/engine.ts";
import type { Settings } from "../../../engines/settings.ts";
import { withPins } from "./pins.ts";
import type { Candidate, Stage } from "./problem.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

const MAX_LOADS = 6;
const BISECTION_STEPS = 4;
const MIN_UBATCH = 128;
/** How much less a finalist puts on its devices after running out of memory at the real context. */
const RETREAT_SHARE = 0.9;

export type Placed = Candidate | { failure: Failure | null };

/**
 * Offloads as much as fits, and checks it with a load at the real context. Each load corrects the
 * estimate, which may move the edge. `failure` is `null` when the estimate alone says no.
 */
export async function findEdge(
  bench: Workbench,
  stage: Stage,
  from: Candidate,
  loaded: Candidate | null = null,
): Promise<Placed> {
  const placer = bench.placer(from.engine);
  let candidate = from;
  let good = loaded;
  let failure: Failure | null = null;
  for (let load = 0; load < MAX_LOADS; load++) {
    const settings = placer.place(candidate.settings);
    if (!settings) break;
    if (good && sameSettings(good.settings, settings)) return good;
    if (failure && sameSettings(candidate.settings, settings) && !good) break;
    const against = good?.settings ?? bench.defaults(from.engine);
    candidate = { ...candidate, settings };
    const { outcome } = await bench.tryOut(stage, candidate, against);
    if ("failure" in outcome) {
      failure = outcome.failure;
      if (failure.kind !== "out-of-memory") break;
      const smaller = await backOff(bench, stage, candidate, failure);
      if (!smaller) break;
      [candidate, good, failure] = [
        smaller.candidate,
        smaller.loaded ? smaller.candidate : null,
        smaller.loaded ? null : failure,
      ];
      continue;
    }
    placer.learn(settings, outcome.report);
    placer.admit(settings);
    candidate = { ...candidate, pace: { pp: outcome.pp, tg: outcome.tg } };
    failure = null;
    if (placer.fits(settings)) good = candidate;
  }
  return good && placer.fits(good.settings) ? good : { failure };
}

/**
 * After an out-of-memory, finds how much the device really holds and lowers its capacity to that
 * less the margin. `null` when less on a device would not help.
 */
export async function backOff(
  bench: Workbench,
  stage: Stage,
  failed: Candidate,
  failure: Failure,
): Promise<{ candidate: Candidate; loaded: boolean } | null> {
  const placer = bench.placer(failed.engine);
  const use = placer.use(failed.settings);
  const atFault = placer.suspects(failure).map((named, index) => named && (use[index] ?? 0) > 0);
  const limit = (bytes: (index: number) => number): number[] =>
    placer.capacities().map((capacity, index) => (atFault[index] ? bytes(index) : capacity));
  const attempt = async (settings: Settings): Promise<Candidate | null> => {
    const { outcome } = await bench.tryOut(stage, { ...failed, settings }, failed.settings);
    if ("failure" in outcome) return null;
    placer.learn(settings, outcome.report);
    placer.admit(settings);
    return { ...failed, settings, pace: { pp: outcome.pp, tg: outcome.tg } };
  };

  // The defaults have no micro-batch to change.
  const canShrink = failure.buffer === "compute" && !failed.automatic && stage !== "defaults";
  const shrunk = canShrink ? smallerBatch(bench, failed) : null;
  let good = shrunk && (await attempt(shrunk));
  if (!atFault.includes(true) || !placer.movable) return good && { candidate: good, loaded: true };

  let bad = failed.settings;
  for (let step = good ? BISECTION_STEPS : 0, low = 0, high = 1; step < BISECTION_STEPS; step++) {
    const share = step === 0 ? 0.75 : (low + high) / 2;
    const settings = placer.place(
      failed.settings,
      limit((index) => (use[index] ?? 0) * share),
    );
    if (!settings) break;
    const known = good && sameSettings(settings, good.settings) ? good : null;
    const result = known ?? (sameSettings(settings, bad) ? null : await attempt(settings));
    if (result) [good, low] = [result, share];
    else [bad, high] = [settings, share];
  }
  const holds = good ? placer.use(good.settings) : [];
  placer.setCapacities(limit((index) => (holds[index] ?? 0) - bench.problem.marginBytes));
  if (good && placer.atFloor(good.settings)) placer.allow(placer.use(good.settings));
  return { candidate: good ?? failed, loaded: good !== null };
}

/** Backs off the setting that ran out: the micro-batch for a compute buffer, else the offload. */
export function retreat(bench: Workbench, failed: Candidate, failure: Failure): Candidate | null {
  const placer = bench.placer(failed.engine);
  const shrunk = failure.buffer === "compute" ? smallerBatch(bench, failed) : null;
  if (shrunk) return { ...failed, automatic: false, settings: shrunk };
  if (failure.kind === "out-of-memory") {
    const use = placer.use(failed.settings);
    const atFault = placer.suspects(failure);
    const lowered = placer
      .capacities()
      .map((bytes, index) =>
        atFault[index] ? Math.min(bytes, (use[index] ?? 0) * RETREAT_SHARE) : bytes,
      );
    placer.setCapacities(lowered);
  }
  const settings = placer.place(failed.settings);
  if (!settings || sameSettings(settings, failed.settings)) return null;
  // Its old pace would make the move look like a collapse.
  const tg = bench.offloadCosts.get(failed.engine)?.tg(settings, failed) ?? failed.pace.tg / 2;
  return { ...failed, automatic: false, settings, pace: { ...failed.pace, tg } };
}

function smallerBatch({ problem }: Workbench, { engine, settings }: Candidate): Settings | null {
  if (settings.ubatch <= MIN_UBATCH || problem.pins.ubatch !== undefined) return null;
  const ubatch = Math.max(MIN_UBATCH, Math.floor(settings.ubatch / 2));
  const batch = engine.facts.settings.includes("batch") ? settings.batch : ubatch;
  return withPins({ ...settings, ubatch, batch }, problem.pins);
}
