import { median } from "simple-statistics";
import { requestSeconds, type Workload } from "../engines/engine.ts";
import type { Sampled } from "../engines/probes.ts";
import { PHASES } from "../engines/settings.ts";
import type { Arm } from "./confirm.ts";
import { type PlannedProbe, unlessOutOfTime } from "./meter.ts";
import type { Candidate } from "./problem.ts";
import { sameSettings, type Workbench } from "./workbench.ts";
import { standardWorkload } from "./workload.ts";

export const ALTERNATIVE_REASONS = [
  /** Faster than the defaults in the confirming runs, but within their noise. */
  "unproven",
  /** Faster with a smaller cache, but not proven to be by 5%. */
  "smaller-cache",
  "below-min-kv",
  "tighter-margin",
] as const;

/** A setting that may be faster than the winner, and why it did not win. */
export interface Alternative {
  reason: (typeof ALTERNATIVE_REASONS)[number];
  candidate: Candidate;
  /** Against the winner. An estimate. */
  ratio: number;
}

const STANDARD_REPEATS = 3;
/** The tighter margin, as a share of the user's. */
export const TIGHT_MARGIN_SHARE = 0.25;

export function standardSeconds(bench: Workbench, { engine, settings, pace }: Candidate): number {
  const workload = standardWorkload(bench.problem.model);
  return workload
    ? bench.meter.measureSeconds(engine, standardProbes(settings, workload), pace)
    : 0;
}

/** pp512 and tg128 as llama-bench measures them, which is what other people's figures are. */
export async function measureStandard(
  bench: Workbench,
  winner: Arm,
): Promise<(Sampled & { workload: Workload }) | null> {
  const workload = standardWorkload(bench.problem.model);
  if (!workload) return null;
  const { engine, settings, pace } = winner.candidate;
  const sampled: Sampled = { pp: [], tg: [] };
  let reason = "";
  bench.logbook.emit({ type: "status", message: "Measuring pp512 and tg128" });
  await unlessOutOfTime(
    bench.meter.measure(engine, standardProbes(settings, workload), pace, ({ phase }, outcome) => {
      if ("failure" in outcome) reason = outcome.failure.message;
      else sampled[phase === "prompt" ? "pp" : "tg"] = outcome.samples;
    }),
  );
  if (sampled.pp.length > 0 && sampled.tg.length > 0) return { ...sampled, workload };
  bench.logbook.warn(
    "no-standard",
    `pp512 and tg128 were not measured. ${reason || "The budget had ended."}`,
  );
  return null;
}

/** One run with most of the margin given to the model, if that would move the edge. */
export async function tighterMargin(bench: Workbench, winner: Arm): Promise<Alternative[]> {
  const { workload, marginBytes } = bench.problem;
  const placer = bench.placer(winner.candidate.engine);
  const spilled = bench.logbook.warnings.some((warning) => warning.id === "memory-spill");
  const roomier = placer
    .capacities()
    .map((bytes) => bytes + (1 - TIGHT_MARGIN_SHARE) * marginBytes);
  const settings = placer.place(winner.candidate.settings, roomier);
  if (spilled || !settings || placer.offloadsAll(winner.candidate.settings)) return [];
  if (sameSettings(settings, winner.candidate.settings)) return [];
  const candidate = { ...winner.candidate, settings, automatic: false };
  const withoutServer = winner.instrument === "llama-bench";
  const run = await unlessOutOfTime(bench.meter.serve(candidate, { workload, withoutServer }));
  if (!run || "failure" in run) return [];
  const ratio =
    median(winner.runs.map((one) => requestSeconds(one, workload))) / requestSeconds(run, workload);
  return [{ reason: "tighter-margin", candidate, ratio }];
}

function standardProbes(settings: Candidate["settings"], workload: Workload): PlannedProbe[] {
  return PHASES.map((phase) => {
    const tokens = phase === "prompt" ? workload.promptTokens : workload.genTokens;
    return { settings, phase, tokens, depth: 0, repeats: STANDARD_REPEATS, warmUp: true };
  });
}
