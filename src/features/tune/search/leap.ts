import type { Settings } from "../../../engines/settings.ts";
import { automaticThreads } from "../../../hardware/threads.ts";
import { hasAttention } from "../../../model/attention.ts";
import { unlessOutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import { withPins } from "./pins.ts";
import type { Candidate } from "./problem.ts";
import { BATCH_SIZES, withUbatch } from "./space.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

const USUAL_UBATCH = 512;
const POOR_UBATCH = 128;
/** Two brief runs of one setting often differ by this much. */
const CLEAR_LEAD = 1.04;
/** A larger micro-batch is not worth more of the experts than this share of the layers. */
const MOST_EXPERTS_MOVED = 0.25;

/**
 * Makes at once every change that nearly always pays, and keeps them if one load says that they do.
 * Values that are plainly poor would slow every later trial, and skew the cost of offloading.
 */
export async function leap(bench: Workbench, from: Candidate): Promise<Candidate> {
  const { problem, logbook, meter } = bench;
  const placer = bench.placer(from.engine);
  const mended = mend(bench, from);
  const settings = meter.lean ? likeliest(bench, { ...from, settings: mended }) : mended;
  if (sameSettings(settings, from.settings)) return from;
  const placed = meter.lean || placer.fits(settings) ? settings : placer.place(settings);
  if (!placed) return from;

  const candidate = { ...from, settings: placed };
  const workload = bench.glance(from);
  if (placed.ubatch > Math.max(USUAL_UBATCH, from.settings.ubatch)) {
    workload.promptTokens = Math.min(problem.workload.promptTokens, placed.ubatch);
  }
  const stage = placed.ubatch === from.settings.ubatch ? "threads" : "batch";
  const tried = await unlessOutOfTime(bench.tryOut(stage, candidate, from.settings, workload));
  if (!tried) logbook.cutShort();
  if (!tried || "failure" in tried.outcome) return from;
  const { pp, tg, report } = tried.outcome;
  placer.learn(placed, report);
  const ratio = objective(from.pace, problem) / objective({ pp, tg }, problem);
  const chosen = ratio >= CLEAR_LEAD;
  logbook.update(tried.trial, { ratio, against: from.pace, chosen });
  if (!chosen) return from;
  const fitting = placer.fits(placed) ? placed : placer.place(placed);
  return fitting ? { ...candidate, settings: fitting, pace: { pp, tg } } : from;
}

function mend({ problem }: Workbench, { engine, settings }: Candidate): Settings {
  const { cpu } = problem.hardware;
  const usual = automaticThreads(cpu);
  const sound = (count: number): number =>
    count <= usual / 2 || count > cpu.usableThreads ? usual : count;
  const threads = { threads: sound(settings.threads), threadsBatch: sound(settings.threadsBatch) };
  const starved = settings.ubatch < Math.min(POOR_UBATCH, problem.workload.promptTokens);
  const sizes = starved ? withUbatch(engine, settings, USUAL_UBATCH) : {};
  return withPins({ ...settings, ...threads, ...sizes }, problem.pins);
}

/** For when no race can be afforded: the memory edge, and what suits weights that cross the bus. */
function likeliest(bench: Workbench, { engine, settings }: Candidate): Settings {
  const { model, pins, workload } = bench.problem;
  const placer = bench.placer(engine);
  const place = (wanted: Settings): Settings | null => placer.place(withPins(wanted, pins));
  const onDevice = placer.deviceNames.length > 0 && !settings.cpuOnly;
  const fa = settings.fa || (onDevice && hasAttention(model));
  const edge = place({ ...settings, fa });
  if (!edge || !onDevice || placer.offloadsAll(edge) || model.summary.experts === 0) {
    return edge ?? settings;
  }
  const larger = BATCH_SIZES.filter((size) => size > edge.ubatch && size <= workload.promptTokens)
    .flatMap((size) => place({ ...edge, ...withUbatch(engine, edge, size) }) ?? [])
    .filter(({ ngl }) => ngl === edge.ngl)
    .filter(({ ncmoe }) => ncmoe - edge.ncmoe <= MOST_EXPERTS_MOVED * model.summary.layers);
  return larger.at(-1) ?? edge;
}
