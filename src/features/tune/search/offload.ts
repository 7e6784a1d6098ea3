import { sum } from "simple-statistics";
import { formatBytes } from "../../../system/units.ts";
import type { Settings } from "../../../engines/settings.ts";
import { totalBytes } from "../../../model/model.ts";
import { OffloadCost } from "./offload-cost.ts";
import { withPins } from "./pins.ts";
import { TIGHT_SHARE } from "./placer.ts";
import type { Candidate } from "./problem.ts";
import { race } from "./race.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

/** No CPU that shares a machine with a consumer GPU reads weights this fast. */
const BEYOND_CPU_BYTES_PER_SECOND = 400e9;
/** Two brief runs that differ by this much differ in truth. */
export const CLEAR_RATIO = 1.12;
/** A fall this large needs no second look. */
const CERTAIN_RATIO = 1.6;
/** More on the device counts as better until it is this much slower. */
export const SPILL_TOLERANCE = 1.08;
/** The first step back from the edge. Moving experts changes the speed far less than layers. */
const FIRST_SHARE = { layers: 0.9, experts: 0.75 } as const;
const DEEPER_SHARES = [0.7, 0.5, 0.3];
const BISECTION_STEPS = 4;

/** Tests the belief that more offload is faster, against a silent spill and a slow device. */
export async function checkOffload(bench: Workbench, edge: Candidate): Promise<Candidate> {
  const { engine, settings } = edge;
  const placer = bench.placer(engine);
  const fullness = placer.fullness(settings);
  if (fullness === 0 || !placer.movable) return edge;
  const slope = new Slope(bench, edge);
  if (fullness > TIGHT_SHARE || (!placer.offloadsAll(settings) && settings.ngl > 0)) {
    const byExperts = bench.problem.model.summary.experts > 0;
    await slope.visit(FIRST_SHARE[byExperts ? "experts" : "layers"]);
  }
  if (slope.risesTo(edge)) return slope.adopt(edge);

  const cpu = await timeCpu(bench, edge);
  const best = await avoidSpill(bench, slope, cpu);
  if (!cpu || cpu.pace.tg < 0.75 * best.pace.tg) return slope.adopt(best);
  // With no layers on it, a device still takes the large batches of a prompt.
  const rivals = [cpu.settings, { ...cpu.settings, cpuOnly: false }].map((option) => ({
    ...best,
    settings: withPins(option, bench.problem.pins),
  }));
  const { candidate } = (await race(bench, best, [{ stage: "offload", rivals }])).best;
  if (candidate.settings.ngl === 0) placer.order = [];
  return candidate;
}

interface Point {
  /** Of the memory that the edge uses. */
  share: number;
  candidate: Candidate;
}

/** Generation speed at the real context, against how much is on the devices. */
class Slope {
  readonly edge: Candidate;
  /** Most on the devices first. */
  readonly points: Point[];
  readonly #bench: Workbench;
  readonly #use: number[];

  constructor(bench: Workbench, edge: Candidate) {
    this.edge = edge;
    this.points = [{ share: 1, candidate: edge }];
    this.#bench = bench;
    this.#use = bench.placer(edge.engine).use(edge.settings);
  }

  /** The last point before the speed falls. */
  get peak(): Point {
    const fastest = Math.max(...this.points.map(({ candidate }) => candidate.pace.tg));
    const keepsUp = ({ candidate }: Point): boolean =>
      candidate.pace.tg * SPILL_TOLERANCE >= fastest;
    return this.points.find(keepsUp) as Point;
  }

  get fall(): number {
    return this.peak.candidate.pace.tg / this.edge.pace.tg;
  }

  async visit(share: number): Promise<void> {
    const capacities = this.#use.map((bytes) => bytes * share);
    const settings = this.#bench.placer(this.edge.engine).place(this.edge.settings, capacities);
    if (!settings || settings.ngl === 0) return;
    const known = this.points.find(({ candidate }) => sameSettings(candidate.settings, settings));
    const candidate = known?.candidate ?? (await this.time(settings));
    if (candidate) this.points.push({ share, candidate });
    this.points.sort((a, b) => b.share - a.share);
  }

  async time(settings: Settings): Promise<Candidate | null> {
    const candidate = { ...this.edge, settings };
    const { outcome } = await this.#bench.tryOut("offload", candidate, this.edge.settings);
    return "failure" in outcome ? null : { ...candidate, pace: { pp: outcome.pp, tg: outcome.tg } };
  }

  /** Whether the least offload yet tried is clearly slower than this. */
  risesTo({ pace }: Candidate): boolean {
    return pace.tg > CLEAR_RATIO * this.#lowest.pace.tg;
  }

  /** Keeps what the points say of the cost of offloading less than `best`. */
  adopt(best: Candidate): Candidate {
    const { problem, logbook, offloadCosts } = this.#bench;
    if (this.risesTo(best)) {
      const placer = this.#bench.placer(best.engine);
      offloadCosts.set(best.engine, new OffloadCost(problem.model, placer, best, this.#lowest));
    }
    logbook.choose(best);
    return best;
  }

  get #lowest(): Candidate {
    return (this.points.at(-1) as Point).candidate;
  }
}

/** `null` where the CPU alone cannot be the faster, or cannot hold the model. */
async function timeCpu(bench: Workbench, edge: Candidate): Promise<Candidate | null> {
  const { engine, pace } = edge;
  const { bytesPerToken } = bench.problem.model.summary;
  if (pace.tg * bytesPerToken > BEYOND_CPU_BYTES_PER_SECOND) return null;
  const cpuOnly = engine.facts.settings.includes("cpuOnly");
  const { pins } = bench.problem;
  if (pins.ngl !== undefined) return null;
  const settings = withPins({ ...edge.settings, ngl: 0, ncmoe: 0, split: null, cpuOnly }, pins);
  const placer = bench.placer(engine);
  if (sameSettings(settings, edge.settings)) return null;
  if (totalBytes(placer.layout(settings).host) > placer.ramBytes) return null;
  const glance = bench.glance(edge);
  const workload = {
    ...glance,
    promptTokens: Math.min(glance.promptTokens, 16),
    genTokens: Math.min(glance.genTokens, 8),
  };
  const candidate = { ...edge, settings };
  const { trial, outcome } = await bench.tryOut("offload", candidate, edge.settings, workload);
  if ("failure" in outcome) return null;
  // So short a prompt says nothing of a real one.
  bench.logbook.update(trial, { pp: null });
  return { ...candidate, pace: { pp: pace.pp, tg: outcome.tg } };
}

async function avoidSpill(
  bench: Workbench,
  slope: Slope,
  cpu: Candidate | null,
): Promise<Candidate> {
  const { edge, points } = slope;
  const placer = bench.placer(edge.engine);
  const disappoints =
    cpu !== null &&
    placer.fullness(edge.settings) > 0.25 &&
    edge.pace.tg < expectedTg(bench, edge.settings, cpu) / 1.5;
  for (const share of DEEPER_SHARES) {
    if (!(disappoints || slope.fall > CLEAR_RATIO) || slope.risesTo(slope.peak.candidate)) break;
    await slope.visit(share);
  }
  const peakTg = slope.peak.candidate.pace.tg;
  // A speed that keeps rising all the way to the CPU is a slow device's, not a spill's.
  if (slope.fall <= CLEAR_RATIO || (cpu && cpu.pace.tg > peakTg)) return edge;
  if (slope.fall < CERTAIN_RATIO) {
    const again = await slope.time(edge.settings);
    if (again && CLEAR_RATIO * again.pace.tg >= peakTg) return again;
  }

  const above = (): Point => points[Math.max(0, points.indexOf(slope.peak) - 1)] as Point;
  for (let step = 0; step < BISECTION_STEPS; step++) {
    await slope.visit((slope.peak.share + above().share) / 2);
  }
  const { candidate } = slope.peak;
  const holds = placer.use(candidate.settings);
  placer.spillsBetween(holds, placer.use(above().candidate.settings));
  bench.logbook.warn(
    "memory-spill",
    `Speed falls with more than about ${formatBytes(sum(holds))} on the GPU, as when a driver spills into RAM. The search stays below that.`,
  );
  return candidate;
}

/** Generation speed if the device were merely three times as fast as the CPU. */
function expectedTg(bench: Workbench, settings: Settings, cpu: Candidate): number {
  const { host, devices } = bench.placer(cpu.engine).layout(settings);
  const onDevices = sum(devices.map((use) => use.weightsBytes));
  const share = onDevices / (onDevices + host.weightsBytes);
  return cpu.pace.tg / (1 - share + share / 3);
}
