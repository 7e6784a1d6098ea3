/** What is measured and checked once the winner is known. */
import type { Settings } from "../../../engines/settings.ts";
import { median } from "simple-statistics";
import { sameSettings } from "../../../engines/compare-settings.ts";
import type { Workload } from "../../../engines/engine.ts";
import { SPEED_OF } from "../../../measure/driver.ts";
import { type Samples, samplesOfRuns, workloadProbes } from "../../../measure/timer.ts";
import { probeInstrument, timingInstrument } from "../../../measure/instrument.ts";
import { sameLengths, standardWorkload } from "../../../measure/workload.ts";
import { slotsOf } from "../../../engines/slots.ts";
import { isConcurrent } from "../../../measure/load/served.ts";
import type { Measured } from "../../../measure/text/timed-requests.ts";
import { totalTokens } from "../../../measure/text/prompt.ts";
import { checkpointBytes } from "../../../model/memory.ts";
import { formatBytes, MIB } from "../../../system/units.ts";
import type { CacheLoss } from "../record.ts";
import type { Arm, SearchContext } from "./context.ts";
import type { Candidate } from "./problem.ts";
import type { Rated } from "./race/race.ts";
import { unlessOutOfTime } from "./runner.ts";
import type { Cost, PlannedRun } from "./costs.ts";
import { CLIENT } from "../../../engines/client-clock.ts";

/** A candidate that may be faster than the winner by `ratio`, and why it did not win. */
export interface Alternative extends Rated {
  /**
   * `unproven`: faster than the baseline in the runs made, but within their noise or with too few.
   * `smaller-cache`: faster with a smaller cache, but not proven to be by 5%.
   * `loss-unknown`: its cache could not be measured, or its interval holds the limit.
   */
  reason:
    | "unproven"
    | "outside-limits"
    | "slower-on-a-kind"
    | "smaller-cache"
    | "below-min-kv"
    | "over-max-kld"
    | "loss-unknown"
    | "tighter-margin";
  loss?: CacheLoss;
  /** For `slower-on-a-kind`: those kinds of text. */
  slowerOn?: string[];
}

export interface Standard extends Samples {
  workload: Workload;
  settings: Settings;
  instrument: string;
}

const STANDARD_REPEATS = 3;
/** The tighter margin, as a share of the user's. */
const TIGHT_MARGIN_SHARE = 0.25;
/** Room that a request leaves in its slot. */
const SPARE_TOKENS = 16;

/** What is left to do once the pairs are run. */
export function followUpCost(context: SearchContext, winner: Candidate): Cost {
  const { runner, problem } = context;
  const standard = standardFor(context, winner);
  const instrument = timingInstrument(winner.engine, winner.settings);
  const needed =
    standard && !isStandard({ candidate: winner, instrument, workload: problem.workload });
  const cost = runner.costs.probingCost(
    winner,
    needed ? workloadProbes(undrafted(winner).settings, standard, STANDARD_REPEATS) : [],
  );
  const checks = [
    problem.verify === "full" ? fillRequest(context, winner) : [],
    peakRequest(context, winner, []) ?? [],
  ].flat();
  return {
    loads: cost.loads + checks.length,
    seconds: cost.seconds + runner.costs.runSeconds(checks),
  };
}

/** One prompt as long as the context. */
export function fillRequest({ problem }: SearchContext, winner: Candidate): PlannedRun {
  const { ctx, task } = problem.workload;
  const promptTokens = Math.max(
    1,
    (winner.engine.traits.slotCtx ?? ctx) - (task ? 0 : SPARE_TOKENS),
  );
  // Attention makes the end of a long prompt several times slower than its start.
  const candidate = { ...winner, pace: { ...winner.pace, pp: winner.pace.pp / 2 } };
  return { candidate, workload: { promptTokens, genTokens: 8, depth: 0, ctx } };
}

/** pp512 and tg128 as llama-bench measures them, which is what other people's figures are. */
export async function measureStandard(
  context: SearchContext,
  winner: Arm,
): Promise<Standard | null> {
  const { runner, log } = context;
  const candidate = undrafted(winner.candidate);
  const workload = standardFor(context, candidate);
  if (!workload) return null;
  const method = {
    workload,
    settings: candidate.settings,
    instrument: probeInstrument(candidate.engine, [candidate]),
  };
  if (isStandard(winner)) return { ...samplesOfRuns(winner.runs), ...method };
  const samples: Samples = { pp: [], tg: [] };
  let reason = "Too little of the budget was left.";
  log.emit({
    type: "status",
    message: "Running the standard test of 512 prompt and 128 generated tokens",
  });
  const probes = workloadProbes(candidate.settings, workload, STANDARD_REPEATS);
  context.announce(runner.costs.probingCost(candidate, probes).seconds);
  await unlessOutOfTime(
    runner.probe(candidate, probes, ({ phase }, outcome) => {
      if ("failure" in outcome) reason = outcome.failure.message;
      else samples[SPEED_OF[phase]] = outcome.samples;
    }),
  );
  if (samples.pp.length > 0 && samples.tg.length > 0) return { ...samples, ...method };
  log.warn(
    "no-standard",
    `The standard test of 512 prompt and 128 generated tokens was not run. ${reason}`,
  );
  return null;
}

/** `null` where the server does not generate, or must time it in a slot that is too small. */
function standardFor({ problem }: SearchContext, { engine, model }: Candidate): Workload | null {
  const standard = standardWorkload(model);
  const fits =
    engine.probing || (engine.traits.slotCtx ?? Infinity) > (standard?.promptTokens ?? 0) + 1;
  return fits && !problem.workload.task ? standard : null;
}

/** Other people's figures have no drafter, and random tokens would make nonsense of one. */
function undrafted(candidate: Candidate): Candidate {
  const { settings } = candidate;
  return settings.drafting?.length
    ? { ...candidate, settings: { ...settings, drafting: [] } }
    : candidate;
}

/** Whether these runs are already pp512 and tg128 by the prober's clock. */
function isStandard({ candidate, instrument, workload }: Omit<Arm, "runs">): boolean {
  const standard = standardWorkload(candidate.model);
  return (
    standard !== null &&
    instrument === candidate.engine.probing?.instrument &&
    sameLengths(standard, workload)
  );
}

/** The winner with most of the margin given to the model, if more of it would then be offloaded. */
export async function tighterMargin(context: SearchContext, winner: Arm): Promise<Alternative[]> {
  const { workload, marginBytes, mode } = context.problem;
  const { engine, settings: own } = winner.candidate;
  const placer = context.placer(winner.candidate);
  const roomier = placer
    .capacities()
    .map((bytes) => bytes + (1 - TIGHT_MARGIN_SHARE) * marginBytes);
  const settings = placer.place(own, roomier);
  if (winner.instrument === CLIENT) return [];
  if (placer.spillBytes || placer.offloadsAll(own) || !settings || sameSettings(settings, own))
    return [];
  const { pp, tg } = samplesOfRuns(winner.runs);
  const pace = { pp: median(pp), tg: median(tg) };
  const candidate = { ...winner.candidate, settings, automatic: false };
  // One more run of text would differ by its prompts.
  const cost = mode === "quick" || workload.text ? placer.offloadCost : null;
  if (workload.text && !cost) return [];
  const withoutServer = winner.instrument !== engine.serving?.instrument;
  const run = cost
    ? { ...pace, tg: cost.tg(settings, { ...winner.candidate, pace }, workload.depth) }
    : await unlessOutOfTime(
        context.runner.time({ candidate, workload: winner.workload, withoutServer }),
      );
  if (!run || "failure" in run) return [];
  return [{ reason: "tighter-margin", candidate, ratio: context.cost(pace) / context.cost(run) }];
}

/** Attention on the CPU slows with every token, so such a gain holds only near the depth that was timed. */
export function checkCacheInRam({ log, problem }: SearchContext, { settings }: Candidate): void {
  const { depth, promptTokens, ctx } = problem.workload;
  if (settings.kvOffload !== false || { ...problem.given, ...problem.pins }.kvOffload === false)
    return;
  log.warn(
    "cache-in-ram",
    `The winner keeps its cache in RAM, and slows more than usual as the context fills. It was timed with about ${depth + promptTokens} of ${ctx} tokens in use. If you fill more, tune with --depth.`,
  );
}

/** A prompt cache and checkpoints that outgrow the free RAM push the model's own pages out. */
export function checkPromptCache(context: SearchContext, winner: Candidate): void {
  const { engine, model, settings } = winner;
  const { ctx, task } = context.problem.workload;
  const { count, checkpoints, parkedBytes } = slotsOf(settings, engine.traits, ctx);
  const eachBytes = count * checkpointBytes(model, settings);
  const spareBytes = context.placer(winner).spareRamBytes(settings);
  if (task || engine.traits.ownDefaults || parkedBytes + checkpoints * eachBytes <= spareBytes)
    return;
  const fewer =
    checkpoints * eachBytes > spareBytes / 2 ? Math.floor(spareBytes / 4 / eachBytes) : null;
  const leftBytes = spareBytes - (fewer ?? checkpoints) * eachBytes;
  const growth = [
    parkedBytes > 0 &&
      `prompt cache grows ${parkedBytes < Infinity ? `to ${formatBytes(parkedBytes)}` : "without a limit"}`,
    checkpoints * eachBytes > 0 && `checkpoints take up to ${formatBytes(checkpoints * eachBytes)}`,
  ];
  const flags = [
    parkedBytes > leftBytes && `--cache-ram ${Math.floor(leftBytes / MIB / 2)}`,
    fewer !== null && `--ctx-checkpoints ${fewer}`,
  ];
  context.log.warn(
    "prompt-cache",
    `In use, llama-server's ${growth.filter(Boolean).join(" and its ")}, and ${formatBytes(spareBytes)} of RAM is spare. Add ${flags.filter(Boolean).join(" ")} to keep the model in memory.`,
  );
}

/** Every user's longest request at once. `null` for one user. With no runs, the length is the mean. */
export function peakRequest(
  { problem }: SearchContext,
  winner: Candidate,
  runs: readonly Measured[],
): PlannedRun | null {
  const { ctx, text } = problem.workload;
  if (!text?.load || !isConcurrent(text.load)) return null;
  const lengths = runs.flatMap(({ requests = [] }) =>
    requests.map((one) => one.cachedTokens + one.promptTokens + one.outputTokens),
  );
  const longest = Math.max(totalTokens(problem.workload), ...lengths);
  const { count } = slotsOf(winner.settings, winner.engine.traits, ctx);
  // More than the slots would only queue.
  const users = text.load.rate === undefined ? Math.min(text.load.users, count) : count;
  const peak = { users, length: Math.min(longest, text.room - SPARE_TOKENS) };
  return { candidate: winner, workload: { promptTokens: 2, genTokens: 2, depth: 0, ctx }, peak };
}

/** With a shared cache that holds the peak. `null` if it has one already, or cannot have. */
export function withRoomForPeak(
  context: SearchContext,
  { candidate, runs }: Arm,
): Candidate | null {
  const { engine, settings } = candidate;
  const { workload, pins } = context.problem;
  const { users = 0, length = 0 } = peakRequest(context, candidate, runs)?.peak ?? {};
  const { unified, ctx } = slotsOf(settings, engine.traits, workload.ctx);
  const totalCtx = Math.ceil((users * length) / 256) * 256;
  const free = engine.facts.settings.includes("totalCtx") && !("totalCtx" in pins);
  const placed =
    free && unified && totalCtx > ctx && context.placer(candidate).place({ ...settings, totalCtx });
  return placed ? { ...candidate, settings: placed } : null;
}
