import { formatBytes } from "../core/units.ts";
import type { Settings } from "../engines/settings.ts";
import { totalBytes } from "../model/model.ts";
import type { Candidate } from "./problem.ts";
import { race } from "./race.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

/** No CPU that shares a machine with a consumer GPU reads weights this fast. */
const BEYOND_CPU_BYTES_PER_SECOND = 400e9;
/** A device this full may be spilling into RAM, as Windows drivers do without a word. */
const TIGHT_SHARE = 0.75;
/** Less on the device is never this much faster, unless something is wrong with more. */
const SPILL_RATIO = 1.12;
const BISECTION_STEPS = 3;

interface Point {
  /** Of the memory that the edge uses. */
  share: number;
  candidate: Candidate;
}

/** Tests the belief that more offload is faster, against a silent spill and a slow device. */
export async function checkOffload(bench: Workbench, edge: Candidate): Promise<Candidate> {
  const placer = bench.placer(edge.engine);
  if (placer.fullness(edge.settings) === 0) return edge;
  const cpu = await timeCpu(bench, edge);
  const best = await avoidSpill(bench, edge, cpu);
  if (!cpu || cpu.pace.tg < 0.75 * best.pace.tg) return best;
  // With no layers on it, a device still takes the large batches of a prompt.
  const rivals = [cpu.settings, { ...cpu.settings, cpuOnly: false }].map((settings) => ({
    ...best,
    settings,
  }));
  const [standings] = await race(bench, "offload", best, [rivals]);
  const winner = standings?.best ?? best;
  if (winner.settings.ngl === 0) placer.order = [];
  return winner;
}

/** `null` where the CPU alone cannot be the faster, or cannot hold the model. */
async function timeCpu(bench: Workbench, edge: Candidate): Promise<Candidate | null> {
  const { engine, pace } = edge;
  if (pace.tg * bench.problem.model.summary.bytesPerToken > BEYOND_CPU_BYTES_PER_SECOND)
    return null;
  const cpuOnly = engine.facts.settings.includes("cpuOnly");
  const settings = { ...edge.settings, ngl: 0, ncmoe: 0, split: null, cpuOnly };
  const placer = bench.placer(engine);
  if (sameSettings(settings, edge.settings)) return null;
  if (totalBytes(placer.layout(settings).host) > placer.ramBytes) return null;
  const glance = bench.glance(engine);
  const workload = {
    ...glance,
    promptTokens: Math.min(glance.promptTokens, 16),
    genTokens: Math.min(glance.genTokens, 8),
  };
  const { trial, outcome } = await bench.tryOut(
    "offload",
    { ...edge, settings },
    edge.settings,
    workload,
  );
  if ("failure" in outcome) return null;
  // So short a prompt says nothing of a real one.
  bench.logbook.update(trial, { pp: null });
  return { ...edge, settings, pace: { pp: pace.pp, tg: outcome.tg } };
}

async function avoidSpill(
  bench: Workbench,
  edge: Candidate,
  cpu: Candidate | null,
): Promise<Candidate> {
  const placer = bench.placer(edge.engine);
  const use = placer.use(edge.settings);
  const points: Point[] = [{ share: 1, candidate: edge }];
  const visit = async (share: number): Promise<void> => {
    const settings = placer.place(
      edge.settings,
      use.map((bytes) => bytes * share),
    );
    if (!settings || settings.ngl === 0) return;
    const known = points.find(({ candidate }) => sameSettings(candidate.settings, settings));
    if (known) return void points.push({ share, candidate: known.candidate });
    const { outcome } = await bench.tryOut("offload", { ...edge, settings }, edge.settings);
    if ("failure" in outcome) return;
    points.push({
      share,
      candidate: { ...edge, settings, pace: { pp: outcome.pp, tg: outcome.tg } },
    });
  };
  const fastest = (): Point =>
    points.reduce((best, point) => {
      const lead = point.candidate.pace.tg / best.candidate.pace.tg;
      return lead > 1 || (lead === 1 && point.share > best.share) ? point : best;
    });
  const spilling = (): boolean => fastest().candidate.pace.tg > SPILL_RATIO * edge.pace.tg;

  const fullness = placer.fullness(edge.settings);
  if (fullness > TIGHT_SHARE) await visit(0.85);
  const disappoints =
    cpu !== null && fullness > 0.25 && edge.pace.tg < expectedTg(bench, edge.settings, cpu) / 1.5;
  if (spilling() || disappoints) await visit(0.7);
  if ((spilling() || disappoints) && (!spilling() || fastest().share === 0.7)) await visit(0.5);
  if (!spilling() || (cpu && cpu.pace.tg > fastest().candidate.pace.tg)) return edge;

  for (let step = 0; step < BISECTION_STEPS; step++) {
    const { share } = fastest();
    const above = Math.min(...points.filter((point) => point.share > share).map((p) => p.share));
    await visit((share + above) / 2);
  }
  const { candidate } = fastest();
  const holds = placer.use(candidate.settings);
  placer.setCapacities(holds);
  const held = formatBytes(holds.reduce((sum, bytes) => sum + bytes, 0));
  bench.logbook.warn(
    "memory-spill",
    `Speed falls with more than about ${held} on the GPU, as when a driver spills into RAM. The search stays below that.`,
  );
  return candidate;
}

/** Generation speed if the device were merely three times as fast as the CPU. */
function expectedTg(bench: Workbench, settings: Settings, cpu: Candidate): number {
  const { host, devices } = bench.placer(cpu.engine).layout(settings);
  const onDevices = devices.reduce((sum, use) => sum + use.weightsBytes, 0);
  const share = onDevices / (onDevices + host.weightsBytes);
  return cpu.pace.tg / (1 - share + share / 3);
}
