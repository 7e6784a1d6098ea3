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

const BUDGET_SECONDS = { usual: 40, longRequests: 300 } as const;

interface Base {
  arm: Arm;
  timing: Timing;
  /** A few random tokens, and whole requests: the text, where there is one. */
  generation: Method;
  request: Method;
  hardware: Hardware;
  /** What one run of it took, with its load, and what one of whole requests may take. */
  runSeconds: number;
  requestSeconds: number;
}

/** Each trial that is not run, or fails, is added to `skipped`. */
export function trials(
  target: Target,
  base: Base,
  options: DoctorOptions,
  skipped: Skipped[],
): RunTrial {
  const { text, depth } = base.request.workload;
  let spent = 0;
  return async ({ change, label, wholeRequests }) => {
    const whole = "settings" in change && (wholeRequests === true || text !== undefined);
    const usual = BUDGET_SECONDS[whole || text || depth > 0 ? "longRequests" : "usual"];
    const seconds = (options.budgetSeconds ?? usual) - spent;
    const skip = (cause: string): null => {
      skipped.push({ id: "trial", reason: `A trial of ${label}. ${cause}` });
      return null;
    };
    if (options.trials === false) return skip("--no-trials was given.");
    const needed = 2 * PAIRS.least * (whole ? base.requestSeconds : base.runSeconds);
    if (needed > seconds) return skip(`Allow it with --budget ${Math.ceil(needed / 45)}m.`);
    const startedMs = performance.now();
    try {
      const method = whole ? base.request : base.generation;
      const timers = await timersOf(target, base, method, change);
      const tried = await runPairs(timers, {
        label,
        seconds,
        whole: whole ? method.workload : undefined,
        onEvent: options.onEvent,
      });
      return typeof tried === "string" ? skip(tried) : tried;
    } catch (error) {
      if (!(error instanceof LlamatachError) || options.signal?.aborted) throw error;
      return skip(error.message);
    } finally {
      spent += (performance.now() - startedMs) / 1000;
    }
  };
}

async function timersOf(
  target: Target,
  { arm, timing, hardware }: Base,
  method: Method,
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

  // Only the build may differ: no server or drafter, a plain and empty cache, and no more threads than cores.
  needWorkers(target, "It");
  const threads = Math.min(own.threads, hardware.cpu.usableThreads);
  const same = { threads, threadsBatch: threads, fa: own.fa, ctk: "f16", ctv: "f16" } as const;
  const plain = { ...method, workload: { ...method.workload, depth: 0 } };
  const base = armOf(arm.engine, { ...own, ...same, ...(own.drafting && { drafting: [] }) });
  const timeBase: Timer = () => timeArm(base, plain, { withoutServer: true });
  if (target.platform === "linux")
    return [timeBase, await nativeTimer(target, base.launch.settings, plain)];
  const opening = { cpu: hardware.cpu, cached: true, signal: method.signal };
  const { engine } = await openEngine(target, BUILT_IN, opening);
  const other = armOf(engine, { ...engine.defaults(method.model), ...same, ngl: 0, cpuOnly: true });
  return [timeBase, () => timeArm(other, plain)];
}
