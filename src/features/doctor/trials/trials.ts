/** Runs the trials that the rules ask for, within one budget. */
import { LlamatachError } from "../../../system/errors.ts";
import type { RunTrial } from "../diagnose.ts";
import type { Skipped } from "../kind.ts";
import { nativeTimer } from "./native.ts";
import type { Timing } from "../../../measure/placement.ts";
import type { Change } from "../rules/rule.ts";
import { type Arm, type Method, PAIRS, runPairs, type Timer, timeArm } from "./pairs.ts";
import type { Engine } from "../../../engines/engine.ts";
import { BUILT_IN } from "../../../engines/locate.ts";
import { openEngine } from "../../../engines/open.ts";
import type { Settings } from "../../../engines/settings.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import type { Target } from "../../../system/target/target.ts";
import { needWorkers } from "../../../system/target/worker.ts";
import type { DoctorOptions } from "../options.ts";

const BUDGET_SECONDS = 40;

interface Base {
  arm: Arm;
  timing: Timing;
  method: Method;
  hardware: Hardware;
  /** What one run of it took, with its load. */
  runSeconds: number;
}

/** Each trial that is not run, or fails, is added to `skipped`. */
export function trials(
  target: Target,
  base: Base,
  options: DoctorOptions,
  skipped: Skipped[],
): RunTrial {
  let seconds = options.budgetSeconds ?? BUDGET_SECONDS;
  return async (change, label) => {
    const skip = (cause: string): null => {
      skipped.push({ id: "trial", reason: `A trial of ${label}. ${cause}` });
      return null;
    };
    if (options.trials === false) return skip("--no-trials was given.");
    const needed = 2 * PAIRS.least * base.runSeconds;
    if (needed > seconds) return skip(`Allow it with --budget ${Math.ceil(needed / 45)}m.`);
    const startedMs = performance.now();
    try {
      const timers = await timersOf(target, base, change);
      const tried = await runPairs(timers, { label, seconds, onEvent: options.onEvent });
      return typeof tried === "string" ? skip(tried) : tried;
    } catch (error) {
      if (!(error instanceof LlamatachError) || options.signal?.aborted) throw error;
      return skip(error.message);
    } finally {
      seconds -= (performance.now() - startedMs) / 1000;
    }
  };
}

async function timersOf(
  target: Target,
  { arm, timing, method, hardware }: Base,
  change: Change,
): Promise<[Timer, Timer]> {
  const own = timing.settings ?? arm.launch.settings;
  const armOf = (engine: Engine, settings: Settings): Arm => ({
    engine,
    launch: { ...arm.launch, automatic: false, settings },
  });
  if ("settings" in change) {
    const other = armOf(arm.engine, { ...own, ...change.settings });
    return [() => timeArm(arm, method), () => timeArm(other, method)];
  }

  // Only the build may differ: no server, a plain and empty cache, and no more threads than cores.
  needWorkers(target, "It");
  const threads = Math.min(own.threads, hardware.cpu.usableThreads);
  const same = { threads, threadsBatch: threads, fa: own.fa, ctk: "f16", ctv: "f16" } as const;
  const plain = { ...method, workload: { ...method.workload, depth: 0 } };
  const base = armOf(arm.engine, { ...own, ...same });
  const timeBase: Timer = () => timeArm(base, plain, { withoutServer: true });
  if (target.platform === "linux")
    return [timeBase, await nativeTimer(target, base.launch.settings, plain)];
  const opening = { cpu: hardware.cpu, cached: true, signal: method.signal };
  const { engine } = await openEngine(target, BUILT_IN, opening);
  const other = armOf(engine, { ...engine.defaults(method.model), ...same, ngl: 0, cpuOnly: true });
  return [timeBase, () => timeArm(other, plain)];
}
