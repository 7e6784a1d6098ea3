/** Times a model, gathers the evidence on it, and readies the trials. */
import { median } from "simple-statistics";
import type { Timing } from "../../../measure/placement.ts";
import { type Arm, type Method, timeArm } from "../trials/pairs.ts";
import { launchWith, type Engine } from "../../../engines/engine.ts";
import type { TimedRun } from "../../../measure/timer.ts";
import { openEngine } from "../../../engines/open.ts";
import { watchSlowdowns } from "../../../hardware/slowdowns.ts";
import { serverPlan } from "../../../engines/memory-plan.ts";
import { loadedMemory } from "../../../engines/load-report.ts";
import type { Target } from "../../../system/target/target.ts";
import { typicalPace, workloadSeconds } from "../../../measure/pace.ts";
import { settingsFor } from "../../../measure/asked-settings.ts";
import { given } from "../../../system/checks.ts";
import type { DoctorOptions } from "../options.ts";
import {
  buildEvidence,
  type Examination,
  inspectMachine,
  programOf,
  readCode,
} from "./examination.ts";
import { trials } from "../trials/trials.ts";
import { engineError } from "../../../engines/engine-error.ts";
import type { Setup } from "../../bench/index.ts";
import type { Speeds } from "../../../measure/driver.ts";
import { generationDepth } from "../../../measure/rooflines.ts";
import { acceptedShare, asMeasured } from "../../../measure/text/timed-requests.ts";
import {
  type AskedWorkload,
  PACE_LENGTHS,
  randomDraftingWarnings,
  settleWorkload,
} from "../../../runs/asked-workload.ts";
import { textName } from "../../../runs/text-name.ts";
import { GEN_TOKENS, PROMPT_TOKENS, shortRequest, shortText } from "./workload.ts";
import { prepareEngines } from "../../../measure/prepare.ts";
import { limitOf } from "./limit.ts";
import { frequencyFor, recordGeneration, timeOperations } from "./record.ts";

/** Up to this many fresh runs, while they take no longer than this in all. */
const TIMING = { runs: 3, seconds: 10 } as const;
/** A prompt is read at least this much faster than a reply is written, which four tokens cannot show. */
const PROMPT_SPEEDUP = 3;
const PROFILE_SECONDS = 1.5;
/** Nearer to the limit than this, no type of tensor can be far below it and matter. */
const NEAR_LIMIT = 0.6;
const OPERATION_TOKENS = 32;

export async function examineModel(
  target: Target,
  setup: Setup,
  described: AskedWorkload,
  options: DoctorOptions,
): Promise<Examination> {
  const { model, engineIds, rpc } = setup;
  const { signal, onEvent, timeoutSeconds } = options;
  const { hardware, busyCpus, ...seen } = await inspectMachine(target, options);
  const warnings = [...setup.warnings, ...seen.warnings];
  const engines: Engine[] = [];
  for (const id of engineIds) {
    const opened = await openEngine(target, id, { cpu: hardware.cpu, cached: false, rpc, signal });
    engines.push(opened.engine);
    warnings.push(...opened.warnings);
  }
  const askedCtx = options.ctx ?? setup.workload?.ctx;
  const usualCtx = settleWorkload(described, model, { serves: true }).workload.ctx;
  const ready = await prepareEngines(engines.slice(0, 1), [model], {
    ...options,
    ctx: askedCtx,
    usualCtx,
  });
  const engine = ready.engines[0] as Engine;
  engines[0] = engine;
  const { facts, traits } = engine;
  const serves = engine.serving !== null;
  const {
    workload: whole,
    texts,
    ...settled
  } = settleWorkload({ ...described, ctx: ready.ctx ?? described.ctx }, model, { serves });
  const { ctx, depth } = whole;
  const asked = options.settings ?? {};
  // Unless told otherwise it runs as the user would get it, faults and all.
  const wanted = { threads: engine.defaults(model).threads, ...setup.wanted };
  const { settings, ...fitted } = settingsFor(
    engine,
    { model, cpu: hardware.cpu, replayed: setup.replayed },
    wanted,
    asked,
  );
  warnings.push(...fitted.warnings.filter(({ id }) => id !== "too-many-threads"));
  warnings.push(...settled.warnings, ...(texts ? [] : randomDraftingWarnings(settings)));
  const mayOffload = facts.devices?.length !== 0 && !settings.cpuOnly;
  const untold = options.from === undefined && Object.keys(given(asked)).length === 0;
  const automatic = untold && traits.placesItself && mayOffload;
  const arm: Arm = {
    engine,
    launch: launchWith(settings, ctx, automatic),
  };

  const tokensIn = (seconds: number, pace: number): number => {
    const most = Math.min(GEN_TOKENS.most, ctx - depth - PROMPT_TOKENS - 1);
    return Math.min(most, Math.max(GEN_TOKENS.least, Math.round(seconds * pace)));
  };
  const crawls = facts.debugBuild || settings.threads > hardware.cpu.usableThreads;
  const guess = typicalPace(
    model,
    Boolean(facts.devices?.length) && settings.ngl > 0,
    settings.threads,
  );
  const methodAt = (pace: number): Method => {
    const workload = { promptTokens: PROMPT_TOKENS, genTokens: tokensIn(1, pace), depth, ctx };
    return { model, workload, timeoutSeconds, signal, onEvent };
  };
  const brief = methodAt(guess.tg / (crawls ? 16 : 1));
  const method = texts ? { ...brief, ...shortText(whole, texts, await paceOf(arm, brief)) } : brief;

  const slowdownsSince = await watchSlowdowns(target, hardware, signal);
  const { runs, runSeconds } = await timeRuns(
    arm,
    method,
    mayOffload && hardware.gpus.length + (facts.devices?.length ?? 0) > 0,
  );
  const slowdowns = await slowdownsSince();
  const tokensPerSecond = median(runs.map(({ tg }) => tg));
  const report = runs[0]?.report;
  const chosen = automatic
    ? {
        ngl: report?.ngl ?? settings.ngl,
        fa: report?.fa ?? settings.fa,
        mmap: report?.mmap ?? settings.mmap,
      }
    : {};
  const timing: Timing = {
    model,
    facts,
    settings: { ...settings, ...chosen },
    outputFirst: traits.outputFirst,
    served: serverPlan({ facts, traits }, settings),
    ctx,
    depth: generationDepth(asMeasured(method.workload, runs)),
    tokensPerSecond,
    memory: report ? loadedMemory(report, model) : undefined,
  };
  const { roofline, bandwidth } = await limitOf(target, timing, hardware, options);

  const tokens = tokensIn(PROFILE_SECONDS, tokensPerSecond);
  const frequency = frequencyFor(tokens / tokensPerSecond);
  const recorded = await recordGeneration(target, arm, method, tokens, frequency);
  const { skipped, ...code } = await readCode(target, recorded.profile, programOf(facts), options);
  const others = await buildEvidence(
    target,
    hardware,
    engines.slice(1).map((one) => one.facts),
    options,
  );
  const offloaded = Boolean(report?.devices.length) && report?.ngl !== 0;
  const suspect = offloaded || (!crawls && (roofline.share ?? 1) < NEAR_LIMIT);
  const timed: Awaited<ReturnType<typeof timeOperations>> =
    suspect && !traits.ownDefaults && target.platform === "linux"
      ? await timeOperations(target, arm, method, hardware, Math.min(tokens, OPERATION_TOKENS))
      : { skipped: [] };
  const allSkipped = [...recorded.skipped, ...skipped, ...others.skipped, ...timed.skipped];
  const { threads } = settings;
  const pace = {
    pp: Math.max(runs[0]?.pp ?? 0, PROMPT_SPEEDUP * tokensPerSecond),
    tg: tokensPerSecond,
  };
  const generation = methodAt(tokensPerSecond);
  const request = texts ? method : { ...method, workload: shortRequest(whole, pace) };
  const requestSeconds =
    runSeconds + (texts ? 0 : workloadSeconds({ ...request.workload, depth: 0 }, pace));
  const text = method.workload.text && textName(method.workload.text);
  const drafts = text ? { acceptedShare: acceptedShare(runs) } : undefined;
  return {
    examined: "model",
    subject: model.summary.name,
    model: model.summary,
    settings: timing.settings,
    ...(text && { text }),
    engines: engines.map((one) => one.facts),
    evidence: [
      {
        hardware,
        engine: facts,
        timing,
        threads,
        roofline,
        slowdowns,
        busyCpus,
        text: drafts,
        graphs: timed.graphs,
        ...code,
      },
      ...others.evidence,
    ],
    findings: ready.faults.map(({ fix, ...fault }) => ({
      ...fault,
      fix: fix.join("\n"),
      gain: null,
    })),
    bandwidth,
    skipped: allSkipped,
    warnings,
    runTrial: trials(
      target,
      { arm, timing, hardware, runSeconds, generation, request, requestSeconds },
      options,
      allSkipped,
    ),
  };
}

async function paceOf(arm: Arm, method: Method): Promise<Speeds> {
  method.onEvent?.({ type: "status", message: "Finding the speed, to size the workload" });
  const outcome = await timeArm(arm, {
    ...method,
    workload: { ...PACE_LENGTHS, ctx: arm.launch.ctx },
  });
  if ("failure" in outcome) throw engineError(arm.engine.facts.id, outcome.failure);
  return outcome;
}

async function timeRuns(
  arm: Arm,
  method: Method,
  checkMemory: boolean,
): Promise<{ runs: TimedRun[]; runSeconds: number }> {
  const runs: TimedRun[] = [];
  let [allSeconds, runSeconds] = [0, 0];
  while (runs.length < TIMING.runs && allSeconds + runSeconds < TIMING.seconds) {
    method.onEvent?.({ type: "status", message: `Timing generation: run ${runs.length + 1}` });
    const startedMs = performance.now();
    const outcome = await timeArm(arm, method, { checkMemory: checkMemory && runs.length === 0 });
    if ("failure" in outcome) throw engineError(arm.engine.facts.id, outcome.failure);
    runs.push(outcome);
    runSeconds = (performance.now() - startedMs) / 1000;
    allSeconds += runSeconds;
  }
  return { runs, runSeconds };
}
