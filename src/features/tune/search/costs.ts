import { sum } from "simple-statistics";
import { groupBySettings, settingsKey } from "../../../engines/compare-settings.ts";
import type { Probe, Workload } from "../../../engines/engine.ts";
import { SavedCaches } from "../../../engines/saved-caches.ts";
import { probeSeconds, workloadSeconds } from "../../../measure/pace.ts";
import type { TimingRequest } from "../../../measure/timer.ts";
import { proberFor, timingInstrument } from "../../../measure/instrument.ts";
import { type Candidate, type Deployment, deploymentId, sameDeployment } from "./problem.ts";
import type { Settings } from "../../../engines/settings.ts";
import type { Model } from "../../../model/model.ts";

/** Warming up and ending a server. */
const SERVER_SECONDS = 0.3;

export type PlannedProbe = Omit<Probe, "timeoutMs">;

export interface Cost {
  loads: number;
  seconds: number;
}

/** See `TimingRequest`. */
export interface PlannedRun {
  candidate: Candidate;
  workload: Workload;
  /** Of the confirmation, whose prompts it answers. Without one, it answers the search's. */
  round?: number;
  forecasts?: boolean;
  peak?: TimingRequest["peak"];
  withoutServer?: boolean;
  byClient?: boolean;
  checkMemory?: boolean;
}

export function peakSeconds({ peak }: Pick<PlannedRun, "peak">, { pace }: Candidate): number {
  return peak ? (peak.users * peak.length) / pace.pp : 0;
}

export function savesCache({
  candidate: { engine, settings },
  workload,
  withoutServer,
}: PlannedRun): boolean {
  const { serving } = engine;
  return (
    Boolean(serving?.savesCaches) &&
    !workload.text &&
    timingInstrument(engine, settings, withoutServer) === serving?.instrument
  );
}

/** Expects the time of a measurement, from the loads so far and the caches that they saved. */
export class Costs {
  readonly #model: Model;
  readonly #loads: (Deployment & { seconds: number })[] = [];
  #caches: SavedCaches;

  constructor(model: Model) {
    this.#model = model;
    this.#caches = new SavedCaches(model);
  }

  get longestLoadSeconds(): number {
    return Math.max(0, ...this.#loads.map(({ seconds }) => seconds));
  }

  /** Of its latest load; 0 before the first. */
  loadSeconds(deployment: Deployment): number {
    return this.#loads.find((load) => sameDeployment(load, deployment))?.seconds ?? 0;
  }

  /** What a fresh process for each in turn is expected to take, warm-ups included. */
  runSeconds(runs: readonly PlannedRun[]): number {
    const caches = new SavedCaches(this.#model, this.#caches);
    // Turning to another engine or model ends the session, and with it what was saved.
    const oneSession = new Set(runs.map(({ candidate }) => deploymentId(candidate))).size === 1;
    const each = runs.map((run) => {
      const { candidate, workload } = run;
      const { settings, pace } = candidate;
      const restored =
        oneSession && savesCache(run) ? caches.restore(settings, workload.depth) : null;
      const work =
        restored === null
          ? workloadSeconds(workload, pace)
          : restored + workloadSeconds({ ...workload, depth: 0 }, pace);
      return (
        this.loadSeconds(candidate) + SERVER_SECONDS + 1.1 * work + peakSeconds(run, candidate)
      );
    });
    return sum(each);
  }

  /** What these probes are expected to take. */
  probingCost(on: Candidate, planned: readonly PlannedProbe[]): Cost {
    const { pace } = on;
    const probes = planned.map((probe) => ({ ...probe, timeoutMs: Infinity }));
    const prober = proberFor(on.engine, probes);
    if (prober) {
      const loads = Math.max(0, prober.loads(probes).length - (prober.keepsModel ? 1 : 0));
      const timed = sum(probes.map((probe) => probeSeconds(probe, pace)));
      return { loads, seconds: loads * this.loadSeconds(on) + timed };
    }
    const caches = new SavedCaches(on.model, this.#caches);
    const starts = groupBySettings(probes, settingsKey).map((load) => {
      const { settings, depth } = load[0] as Probe;
      return (
        this.loadSeconds(on) + SERVER_SECONDS + (caches.restore(settings, depth) ?? depth / pace.pp)
      );
    });
    const timed = probes.map((probe) => probeSeconds({ ...probe, depth: 0, warmUp: false }, pace));
    return { loads: starts.length, seconds: sum(starts) + sum(timed) };
  }

  noteLoad({ engine, model }: Deployment, seconds: number): void {
    if (seconds === 0) return;
    const known = this.#loads.find((load) => sameDeployment(load, { engine, model }));
    if (known) known.seconds = seconds;
    else this.#loads.push({ engine, model, seconds });
  }

  noteCache(settings: Settings, depth: number): void {
    this.#caches.restore(settings, depth);
  }

  /** They end with their session. */
  forgetCaches(): void {
    this.#caches = new SavedCaches(this.#model);
  }
}
