import { WorkError } from "../core/errors.ts";
import type { Failure } from "../engines/engine.ts";
import { changedSettings } from "../engines/settings.ts";
import { type Arm, confirm, plannedRounds, roundSeconds } from "./confirm.ts";
import { smallerBatch } from "./edge.ts";
import { OutOfTime } from "./meter.ts";
import type { Candidate } from "./problem.ts";
import { type Finalists, judge, type Verdict } from "./verdict.ts";
import { sameSettings, type Workbench } from "./workbench.ts";

const MAX_ATTEMPTS = 6;
/** How much less a finalist puts on its devices after running out of memory at the real context. */
const RETREAT_SHARE = 0.9;
const ROLES = ["baseline", "exact", "smallerCache"] as const;

export interface Finals extends Verdict {
  arms: Finalists<Arm>;
  filledContext: boolean;
}

/**
 * Confirms the finalists and names the winner. One that fails at the real context backs off, and
 * the pairs start again. `null` if the budget allows not even one round.
 */
export async function runFinals(
  bench: Workbench,
  entered: Finalists<Candidate>,
  reserveSeconds: number,
): Promise<Finals | null> {
  const { logbook, problem } = bench;
  const field = { ...entered };
  const retried = new Set<Candidate>();
  let lastFailure = "";
  for (let attempt = 0; attempt < MAX_ATTEMPTS && present(field).length > 0; attempt++) {
    const rounds = affordableRounds(bench, field, reserveSeconds);
    // The riskiest first, so that a failure wastes least.
    const result = await confirm(bench, present(field).toReversed(), rounds, field.baseline);
    let setback = "failed" in result ? result : null;
    if ("arms" in result) {
      const done = result.arms[0]?.runs.length ?? 0;
      if (done === 0) return null;
      const armOf = (role: (typeof ROLES)[number]): Arm | null =>
        result.arms.find((arm) => arm.candidate === field[role]) ?? null;
      const arms = {
        baseline: armOf("baseline"),
        exact: armOf("exact"),
        smallerCache: armOf("smallerCache"),
      };
      const verdict = judge(arms, problem.workload);
      const filled =
        problem.verify === "full" && (await fillContext(bench, verdict.winner.candidate));
      if (typeof filled === "boolean") {
        const planned = plannedRounds(bench, result.arms.length);
        if (done < planned)
          logbook.warn(
            "few-pairs",
            `The budget allowed ${done} of ${planned} confirming runs, so the evidence is weaker.`,
          );
        return { ...verdict, arms, filledContext: filled };
      }
      setback = { failed: verdict.winner.candidate, failure: filled };
    }
    if (!setback) break;
    lastFailure = setback.failure.message;
    replace(bench, field, setback, retried);
  }
  const fix = "Lower --ctx, raise --margin, or try another build with --engine.";
  throw new WorkError(
    "nothing-holds",
    `No setting held at a context of ${problem.workload.ctx}. ${lastFailure}`,
    fix,
  );
}

function present(field: Finalists<Candidate>): Candidate[] {
  return ROLES.flatMap((role) => field[role] ?? []);
}

/** Decided before any result is seen. Short of time, the smaller cache is the first to go. */
function affordableRounds(
  bench: Workbench,
  field: Finalists<Candidate>,
  reserveSeconds: number,
): number {
  const affordable = (): number =>
    Math.floor((bench.meter.secondsLeft - reserveSeconds) / roundSeconds(bench, present(field)));
  if (affordable() < 3 && field.exact) field.smallerCache = null;
  return Math.max(
    1,
    Math.min(plannedRounds(bench, present(field).length), Math.max(2, affordable())),
  );
}

/** Whether the whole context was filled, or how that failed. */
async function fillContext(bench: Workbench, winner: Candidate): Promise<boolean | Failure> {
  const { ctx } = bench.problem.workload;
  const workload = { promptTokens: ctx - 16, genTokens: 8, depth: 0, ctx };
  bench.logbook.emit({ type: "status", message: `Filling the context of ${ctx} tokens` });
  try {
    // Attention makes the end of a long prompt several times slower than its start.
    const pace = { pp: winner.pace.pp / 2, tg: winner.pace.tg };
    const outcome = await bench.meter.serve({ ...winner, pace }, { workload });
    return "failure" in outcome ? outcome.failure : true;
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    bench.logbook.warn("context-not-filled", "The budget left no time to fill the context.");
    return false;
  }
}

function replace(
  bench: Workbench,
  field: Finalists<Candidate>,
  { failed, failure }: { failed: Candidate; failure: Failure },
  retried: Set<Candidate>,
): void {
  const { logbook } = bench;
  const against = field.baseline?.settings ?? failed.engine.defaults(bench.problem.model);
  logbook.fail(
    logbook.begin("confirm", failed, changedSettings(against, failed.settings)),
    failure,
  );
  const role = ROLES.find((name) => field[name] === failed) ?? "exact";
  const memory =
    failure.kind === "out-of-memory" || !bench.placer(failed.engine).fits(failed.settings);
  // The defaults loaded before, and one crash does not show that they cannot.
  if (role === "baseline" && !memory && !retried.has(failed)) return void retried.add(failed);
  const smaller = memory ? retreat(bench, failed, failure) : null;
  const repeated =
    smaller &&
    present(field).some(
      (other) =>
        other !== failed &&
        other.engine === smaller.engine &&
        sameSettings(other.settings, smaller.settings),
    );
  field[role] = role === "baseline" || repeated ? null : smaller;
  if (role === "baseline") field.exact ??= smaller;
}

/** Backs off the setting that ran out: the micro-batch for a compute buffer, else the offload. */
function retreat(bench: Workbench, failed: Candidate, failure: Failure): Candidate | null {
  const placer = bench.placer(failed.engine);
  const shrunk = failure.buffer === "compute" ? smallerBatch(failed) : null;
  if (shrunk) return { ...failed, automatic: false, settings: shrunk };
  if (failure.kind === "out-of-memory") {
    const use = placer.use(failed.settings);
    const lowered = placer.capacities().map((bytes, index) => {
      const atFault = failure.device === null || failure.device === placer.deviceNames[index];
      return atFault ? Math.min(bytes, (use[index] ?? 0) * RETREAT_SHARE) : bytes;
    });
    placer.setCapacities(lowered);
  }
  const settings = placer.place(failed.settings);
  return settings && !sameSettings(settings, failed.settings)
    ? { ...failed, automatic: false, settings }
    : null;
}
