import { WorkError } from "../core/errors.ts";
import { requestSeconds } from "../engines/engine.ts";
import { tuneDevices } from "./devices.ts";
import { OutOfTime } from "./meter.ts";
import { checkOffload } from "./offload.ts";
import type { Candidate } from "./problem.ts";
import { race } from "./race.ts";
import { type Start, startEngine } from "./start.ts";
import type { Workbench } from "./workbench.ts";

/** No flag closes a gap this wide between two builds. */
const SLOW_BUILD_RATIO = 1.5;

/** Starts every engine, places the model on each, and gives the fastest to search on. */
export async function chooseBuild(
  bench: Workbench,
  onStart: (start: Start) => void,
): Promise<Start> {
  const { engines } = bench.problem;
  const starts: Start[] = [];
  let firstError: unknown = null;
  for (const engine of engines) {
    try {
      const start = await startEngine(bench, engine);
      starts.push(start);
      if (starts.length === 1) onStart(start);
      if (starts.length === 1) await compareWithReference(bench, start.incumbent);
      start.incumbent = await checkOffload(bench, start.incumbent);
      start.incumbent = await tuneDevices(bench, start.incumbent);
    } catch (error) {
      if (error instanceof OutOfTime && starts.length > 0) {
        bench.logbook.warn(
          "budget-short",
          "The budget ended the search early, so a faster setting may exist.",
        );
        break;
      }
      if (!(error instanceof WorkError) || error.code === "store-unwritable") throw error;
      firstError ??= error;
      if (engines.length > 1)
        bench.logbook.warn(`engine-failed-${engines.indexOf(engine) + 1}`, error.message);
    }
  }
  const [first, ...others] = starts;
  if (!first) throw firstError;
  const [standings] = await race(bench, "builds", first.incumbent, [
    others.map((start) => start.incumbent),
  ]);
  return { baseline: first.baseline, incumbent: standings?.best ?? first.incumbent };
}

/** Says so when the embedded engine is far faster than the user's build on the same model. */
async function compareWithReference(bench: Workbench, own: Candidate): Promise<void> {
  const { reference, model, hardware } = bench.problem;
  if (!reference) return;
  const defaults = reference.defaults(model);
  const threads = Math.min(own.settings.threads, hardware.cpu.usableThreads);
  const settings = bench.placer(reference).place({ ...defaults, threads, threadsBatch: threads });
  if (!settings) return;
  const workload = bench.glance(own.engine);
  const outcome = await bench.meter.serve(
    { engine: reference, settings, automatic: false, pace: own.pace },
    { workload },
  );
  if ("failure" in outcome) return;
  const ratio =
    requestSeconds(own.pace, bench.problem.workload) /
    requestSeconds(outcome, bench.problem.workload);
  if (ratio < SLOW_BUILD_RATIO) return;
  const speeds = ({ pp, tg }: Candidate["pace"]): string =>
    `${pp.toFixed(0)} prompt and ${tg.toFixed(1)} generated tokens/s`;
  bench.logbook.warn(
    "slow-build",
    `This build is slow, and no flag will fix that: in one short run it gave ${speeds(own.pace)}, and the embedded engine ${speeds(outcome)}. \`llamatach detect\` shows what the build lacks.`,
  );
}
