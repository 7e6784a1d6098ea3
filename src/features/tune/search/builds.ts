import type { WorkError } from "../../../system/errors.ts";
import { requestSeconds, type ServeOutcome, type Speeds } from "../../../engines/engine.ts";
import { tuneDevices, tuneSplitMode } from "./devices.ts";
import { actAlike } from "./heat.ts";
import { leap } from "./leap.ts";
import { OutOfTime } from "./meter.ts";
import { objective } from "./objective.ts";
import { CLEAR_RATIO, checkOffload } from "./offload.ts";
import { hasPins } from "./pins.ts";
import type { Candidate } from "./problem.ts";
import { race } from "./race.ts";
import { CannotStart, ownEdge, type Start, startEngine } from "./start.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

/** No flag closes a gap this wide between two builds. */
const SLOW_BUILD_RATIO = 1.5;

/** Starts every engine, places the model on each, and gives the fastest to search on. */
export async function chooseBuild(
  bench: Workbench,
  onStart: (start: Start) => void,
): Promise<Start> {
  const { engines } = bench.problem;
  const starts: Start[] = [];
  const errors: WorkError[] = [];
  try {
    for (const [index, engine] of engines.entries()) {
      if (starts.length > 0 && bench.meter.lean) throw new OutOfTime();
      const start = await startEngine(bench, engine).catch((error: unknown) => {
        if (!(error instanceof CannotStart)) throw error;
        errors.push(error);
        if (engines.length > 1) bench.logbook.warn(`engine-failed-${index + 1}`, error.message);
      });
      if (!start) continue;
      if (starts.push(start) === 1) {
        onStart(start);
        if (!bench.meter.lean) await compareWithReference(bench, start.incumbent);
      }
      await placeModel(bench, start);
    }
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    bench.logbook.cutShort();
    const loaded = bench.briefRun(null)?.candidate;
    if (!loaded) throw error;
    const unrescued = bench.logbook.trials.every(({ stage }) => stage === "defaults");
    const baseline = loaded.automatic || (hasPins(bench.problem.pins) && unrescued) ? loaded : null;
    if (starts.length === 0) return { baseline, incumbent: { ...loaded, automatic: false } };
  }
  const [first, ...others] = starts;
  if (!first) throw errors[0];
  const rivals = others.map((start) => start.incumbent);
  const { best } = await race(bench, first.incumbent, [{ stage: "builds", rivals }]);
  return { baseline: first.baseline, incumbent: best.candidate };
}

/** Moves `start.incumbent` step by step, so that the end of the budget loses only one. */
async function placeModel(bench: Workbench, start: Start): Promise<void> {
  const { problem, meter, logbook } = bench;
  if (problem.given || meter.lean) start.incumbent = await leap(bench, start.incumbent);
  // The leap's load is the first warm one, and may show that loads are not dear after all.
  if (meter.lean) {
    logbook.incomplete = true;
    const seconds = meter.loadSeconds(start.incumbent.engine).toFixed(0);
    const loads = Math.floor(meter.budgetSeconds / meter.loadSeconds(start.incumbent.engine));
    return logbook.warn(
      "dear-loads",
      `A load takes ${seconds} s and the budget holds at most ${loads}, so only the likeliest changes are tried, once each, and the evidence is weaker.`,
    );
  }
  const own = start.incumbent;
  start.incumbent = await ownEdge(bench, start.incumbent);
  start.incumbent = await tuneDevices(bench, start.incumbent);
  start.incumbent = await checkOffload(bench, start.incumbent);
  start.incumbent = await tuneSplitMode(bench, start.incumbent);
  if (problem.given) start.incumbent = await againstOwnPlacement(bench, own, start.incumbent);
}

/** The user may know better than the estimate, so their placement stays unless ours beats it. */
async function againstOwnPlacement(
  bench: Workbench,
  own: Candidate,
  placed: Candidate,
): Promise<Candidate> {
  const { problem } = bench;
  if (actAlike(own, placed, problem)) return placed;
  if (objective(own.pace, problem) > CLEAR_RATIO * objective(placed.pace, problem)) return placed;
  const placer = bench.placer(own.engine);
  // A probe never allocates the real context, and so cannot see a spill.
  const spills = placer.spillBytes?.spills;
  if (spills && placer.use(own.settings).some((bytes, at) => bytes > (spills[at] ?? 0))) {
    return placed;
  }
  const { candidate } = (await race(bench, own, [{ stage: "offload", rivals: [placed] }])).best;
  if (sameSettings(candidate.settings, own.settings)) placer.keep(own.settings);
  return candidate;
}

/** Says so when the embedded engine is far faster than the user's build on the same model. */
async function compareWithReference(bench: Workbench, own: Candidate): Promise<void> {
  const { reference, model, hardware, workload } = bench.problem;
  // A pin may be what slows the user's build.
  if (!reference || hasPins(bench.problem.pins)) return;
  // Too many threads make any build slow, and a flag does fix that.
  const threads = Math.min(own.settings.threads, hardware.cpu.usableThreads);
  const capped = { threads, threadsBatch: threads };
  const settings = bench.placer(reference).place({ ...reference.defaults(model), ...capped });
  if (!settings) return;
  const time = (candidate: Candidate): Promise<ServeOutcome> =>
    bench.meter.serve({ candidate, workload: bench.glance({ ...own, settings }) });
  const crowded = threads < own.settings.threads;
  const ours = crowded
    ? await time({ ...own, settings: { ...own.settings, ...capped } })
    : own.pace;
  const theirs = await time({ engine: reference, settings, automatic: false, pace: own.pace });
  if ("failure" in ours || "failure" in theirs) return;
  const ratio = requestSeconds(ours, workload) / requestSeconds(theirs, workload);
  if (ratio < SLOW_BUILD_RATIO) return;
  const speeds = ({ pp, tg }: Speeds): string =>
    `${pp.toFixed(0)} prompt and ${tg.toFixed(1)} generated tokens/s`;
  bench.logbook.warn(
    "slow-build",
    `This build is slow, and no flag will fix that: in one short run it gave ${speeds(ours)}, and the embedded engine ${speeds(theirs)}. \`llamatach detect\` shows what the build lacks.`,
  );
}
