import type { WorkError } from "../../../system/errors.ts";
import type { Speeds } from "../../../measure/driver.ts";
import { tuneDevices, tuneSplitMode } from "./placement/devices.ts";
import { cannotDiffer } from "./race/group.ts";
import { tuneLeaving } from "./placement/leaving.ts";
import { tryFirstGuess } from "./placement/first-guess.ts";
import { OutOfTime, type TimingOutcome } from "./runner.ts";
import { requestTime } from "../../../measure/objective.ts";
import { CLEAR_RATIO, checkOffload } from "./placement/offload.ts";
import { hasPins } from "./pins.ts";
import { type Candidate, deploymentOf } from "./problem.ts";
import { race } from "./race/race.ts";
import { CannotStart, offloadMore, type Start, startEngine } from "./start.ts";
import type { SearchContext } from "./context.ts";
import { sameSettings } from "../../../engines/compare-settings.ts";
import type { Engine } from "../../../engines/engine.ts";

/** No flag closes a gap this wide between two builds. */
const SLOW_BUILD_RATIO = 1.5;

export function startOnce(context: SearchContext, engine: Engine): Promise<Start> {
  const start =
    context.starts.get(engine) ?? startEngine(context, deploymentOf(context.problem, engine));
  context.starts.set(engine, start);
  return start;
}

/** Starts every engine, places the model on each, and gives the fastest to search on. */
export async function chooseBuild(
  context: SearchContext,
  engines: readonly Engine[],
  onStart: (start: Start) => void,
): Promise<Start> {
  const starts: Start[] = [];
  const errors: WorkError[] = [];
  try {
    for (const [index, engine] of engines.entries()) {
      if (starts.length > 0 && context.runner.slowLoads) throw new OutOfTime();
      const start = await startOnce(context, engine).catch((error: unknown) => {
        if (!(error instanceof CannotStart)) throw error;
        errors.push(error);
        if (engines.length > 1) context.log.warn(`engine-failed-${index + 1}`, error.message);
      });
      if (!start) continue;
      if (starts.push(start) === 1) {
        onStart(start);
        if (!context.runner.slowLoads) await compareWithReference(context, start.incumbent);
      }
      await placeModel(context, start);
    }
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    context.log.cutShort();
    const loaded = context.briefRun(null, engines)?.candidate;
    if (!loaded) throw error;
    const onlyDefaults = context.log.trials.every(({ stage }) => stage === "defaults");
    const baseline =
      loaded.automatic || (hasPins(context.problem.pins) && onlyDefaults) ? loaded : null;
    if (starts.length === 0) return { baseline, incumbent: { ...loaded, automatic: false } };
  }
  const [first, ...others] = starts;
  if (!first) throw errors[0];
  const rivals = others.map((start) => start.incumbent);
  const { best } = await race(context, first.incumbent, [{ stage: "builds", rivals }]);
  return { baseline: first.baseline, incumbent: best.candidate };
}

/** Moves `start.incumbent` step by step, so that the end of the budget loses only one. */
async function placeModel(context: SearchContext, start: Start): Promise<void> {
  const { problem, runner, log } = context;
  const isUsers = problem.given !== null || start.incumbent.engine.traits.ownDefaults;
  if (isUsers || runner.slowLoads) start.incumbent = await tryFirstGuess(context, start.incumbent);
  // That load is the first warm one, and may show that loading is not slow after all.
  if (runner.slowLoads) {
    log.incomplete = true;
    const seconds = runner.costs.loadSeconds(start.incumbent).toFixed(0);
    const loads = Math.floor(runner.budgetSeconds / runner.costs.loadSeconds(start.incumbent));
    return log.warn(
      "dear-loads",
      `A load takes ${seconds} s and the budget holds at most ${loads}, so only the likeliest changes are tried, once each, and the evidence is weaker.`,
    );
  }
  const own = start.incumbent;
  start.incumbent = await offloadMore(context, start.incumbent);
  start.incumbent = await tuneDevices(context, start.incumbent);
  start.incumbent = await checkOffload(context, start.incumbent);
  start.incumbent = await tuneLeaving(context, start.incumbent);
  start.incumbent = await tuneSplitMode(context, start.incumbent);
  if (isUsers) start.incumbent = await againstOwnPlacement(context, own, start.incumbent);
}

/** The user may know better than the estimate, so their placement stays unless ours beats it. */
async function againstOwnPlacement(
  context: SearchContext,
  own: Candidate,
  placed: Candidate,
): Promise<Candidate> {
  const { problem } = context;
  if (cannotDiffer(own, placed, problem)) return placed;
  if (context.cost(own.pace) > CLEAR_RATIO * context.cost(placed.pace)) return placed;
  const placer = context.placer(own);
  // A probe never allocates the real context, and so cannot see a spill.
  const spills = placer.spillBytes?.spills;
  if (spills && placer.use(own.settings).some((bytes, at) => bytes > (spills[at] ?? 0))) {
    return placed;
  }
  const { candidate } = (await race(context, own, [{ stage: "offload", rivals: [placed] }])).best;
  if (sameSettings(candidate.settings, own.settings)) placer.keep(own.settings);
  return candidate;
}

/** Says so when the embedded engine is far faster than the user's build on the same model. */
async function compareWithReference(context: SearchContext, own: Candidate): Promise<void> {
  const { reference, model, hardware, workload } = context.problem;
  // A pin may be what slows the user's build.
  if (!reference || own.engine !== context.problem.engines[0] || hasPins(context.problem.pins))
    return;
  // Too many threads make any build slow, and a flag does fix that.
  const threads = Math.min(own.settings.threads, hardware.cpu.usableThreads);
  const capped = { threads, threadsBatch: threads };
  const settings = context
    .placer({ engine: reference, model })
    .place({ ...reference.defaults(model), ...capped });
  if (!settings) return;
  const time = (candidate: Candidate): Promise<TimingOutcome> =>
    context.runner.time({ candidate, workload: context.briefWorkload({ ...own, settings }) });
  const oversubscribed = threads < own.settings.threads;
  const ours = oversubscribed
    ? await time({ ...own, settings: { ...own.settings, ...capped } })
    : own.pace;
  const theirs = await time({ ...own, engine: reference, settings, automatic: false });
  if ("failure" in ours || "failure" in theirs) return;
  const ratio = requestTime(workload).cost(ours) / requestTime(workload).cost(theirs);
  if (ratio < SLOW_BUILD_RATIO) return;
  const inWords = ({ pp, tg }: Speeds): string =>
    `${pp.toFixed(0)} prompt and ${tg.toFixed(1)} generated tokens/s`;
  context.log.warn(
    "slow-build",
    `This build is slow, and no flag will fix that: in one short run it gave ${inWords(ours)}, and the embedded engine ${inWords(theirs)}. \`llamatach detect\` shows what the build lacks.`,
  );
}
