import { median } from "simple-statistics";
import { formatBytes, MIB } from "../../../system/units.ts";
import type { Speeds, Workload } from "../../../engines/engine.ts";
import type { Sampled } from "../../../engines/probes.ts";
import { PHASES } from "../../../engines/settings.ts";
import { totalBytes } from "../../../model/model.ts";
import type { Arm } from "./confirm.ts";
import { type PlannedProbe, type Serving, unlessOutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import type { AlternativeReason, Candidate } from "./problem.ts";
import { sameSettings, type Workbench } from "./workbench.ts";
import { standardWorkload } from "../../../measure/workload.ts";

/** A setting that may be faster than the winner, and why it did not win. */
export interface Alternative {
  reason: AlternativeReason;
  candidate: Candidate;
  /** Against the winner. An estimate. */
  ratio: number;
}

const STANDARD_REPEATS = 3;
/** The tighter margin, as a share of the user's. */
const TIGHT_MARGIN_SHARE = 0.25;

/** What is left to do once the pairs are run. */
export function followUpSeconds(bench: Workbench, winner: Candidate): number {
  const { meter, problem } = bench;
  const standard = standardWorkload(problem.model);
  const reused = winner.engine.traits.instrument !== "llama-server" && isStandard(bench);
  const probes = standard && !reused ? standardProbes(winner, standard) : [];
  const fill = fillRequest(bench, winner);
  return (
    meter.measureSeconds(winner.engine, probes, winner.pace) +
    (problem.verify === "full" ? meter.serveSeconds([fill]) : 0)
  );
}

/** One prompt as long as the context. */
export function fillRequest(bench: Workbench, winner: Candidate): Serving {
  const { ctx } = bench.problem.workload;
  // Attention makes the end of a long prompt several times slower than its start.
  const candidate = { ...winner, pace: { ...winner.pace, pp: winner.pace.pp / 2 } };
  return {
    candidate,
    workload: { promptTokens: Math.max(1, ctx - 16), genTokens: 8, depth: 0, ctx },
  };
}

/** pp512 and tg128 as llama-bench measures them, which is what other people's figures are. */
export async function measureStandard(
  bench: Workbench,
  { candidate, instrument, runs, workload: timed }: Arm,
): Promise<(Sampled & { workload: Workload }) | null> {
  const { meter, logbook, problem } = bench;
  const workload = standardWorkload(problem.model);
  if (!workload) return null;
  if (instrument !== "llama-server" && isStandard(bench, timed)) {
    return { pp: runs.map((run) => run.pp), tg: runs.map((run) => run.tg), workload };
  }
  const sampled: Sampled = { pp: [], tg: [] };
  let reason = "The budget had ended.";
  logbook.emit({ type: "status", message: "Measuring pp512 and tg128" });
  const probes = standardProbes(candidate, workload);
  bench.announce(meter.measureSeconds(candidate.engine, probes, candidate.pace));
  await unlessOutOfTime(
    meter.measure(candidate.engine, probes, candidate.pace, ({ phase }, outcome) => {
      if ("failure" in outcome) reason = outcome.failure.message;
      else sampled[phase === "prompt" ? "pp" : "tg"] = outcome.samples;
    }),
  );
  if (sampled.pp.length > 0 && sampled.tg.length > 0) return { ...sampled, workload };
  logbook.warn("no-standard", `pp512 and tg128 were not measured. ${reason}`);
  return null;
}

/** The winner with most of the margin given to the model, if that would move the edge. */
export async function tighterMargin(bench: Workbench, winner: Arm): Promise<Alternative[]> {
  const { workload, marginBytes, mode } = bench.problem;
  const { engine, settings: own } = winner.candidate;
  const placer = bench.placer(engine);
  const roomier = placer
    .capacities()
    .map((bytes) => bytes + (1 - TIGHT_MARGIN_SHARE) * marginBytes);
  const settings = placer.place(own, roomier);
  if (placer.spillBytes || placer.offloadsAll(own)) return [];
  if (!settings || sameSettings(settings, own)) return [];

  const pace: Speeds = {
    pp: median(winner.runs.map((run) => run.pp)),
    tg: median(winner.runs.map((run) => run.tg)),
  };
  const candidate = { ...winner.candidate, settings, automatic: false };
  const cost = mode === "quick" ? bench.offloadCosts.get(engine) : undefined;
  const withoutServer = winner.instrument === "llama-bench";
  const run = cost
    ? { ...pace, tg: cost.tg(settings, { ...winner.candidate, pace }, workload.depth) }
    : await unlessOutOfTime(
        bench.meter.serve({ candidate, workload: winner.workload, withoutServer }),
      );
  if (!run || "failure" in run) return [];
  const ratio = objective(pace, bench.problem) / objective(run, bench.problem);
  return ratio > 1 ? [{ reason: "tighter-margin", candidate, ratio }] : [];
}

function isStandard({ problem }: Workbench, workload: Workload = problem.workload): boolean {
  const standard = standardWorkload(problem.model);
  return (["promptTokens", "genTokens", "depth"] as const).every(
    (field) => standard?.[field] === workload[field],
  );
}

function standardProbes({ settings }: Candidate, workload: Workload): PlannedProbe[] {
  return PHASES.map((phase) => {
    const tokens = phase === "prompt" ? workload.promptTokens : workload.genTokens;
    return { settings, phase, tokens, depth: 0, repeats: STANDARD_REPEATS, warmUp: true };
  });
}

/** A prompt cache that outgrows the free RAM pushes the model's own pages out. */
export function checkPromptCache(bench: Workbench, { engine, settings }: Candidate): void {
  const placer = bench.placer(engine);
  const limitBytes = engine.traits.promptCacheBytes ?? 0;
  const spareBytes = Math.max(0, placer.ramBytes - totalBytes(placer.layout(settings).host));
  if (limitBytes <= spareBytes) return;
  bench.logbook.warn(
    "prompt-cache",
    `In use, llama-server's prompt cache grows to ${formatBytes(limitBytes)}, and ${formatBytes(spareBytes)} of RAM is spare. Add --cache-ram ${Math.floor(spareBytes / MIB / 2)} to keep the model in memory.`,
  );
}
