/** Times the variants in turns, each sample in a fresh process. */
import { formatDuration } from "../../../system/units.ts";
import { type Round, type RoundPlan, runRounds, checkpointOf } from "../../../measure/rounds.ts";
import type { Checker, Passed } from "../check/check.ts";
import type { Fault } from "../kind.ts";
import { sharedTokens } from "../check/logits.ts";
import { type Generation, generate, greedy, type RunContext } from "../program.ts";

/** No sample is shortened below either. */
const LEAST = { seconds: 1, tokens: 8 } as const;

/** A shorter wait needs no estimate. */
const NOTABLE_SECONDS = 10;

export interface TimedVariant extends Passed {
  /** In each run. */
  tokens: number;
  runs: Generation[];
  fault: Fault | null;
}

/**
 * A variant that would take over twice as long as the fastest one with 32-bit weights writes
 * fewer tokens, for a third as long as that one does.
 */
export function planTiming(passed: readonly Passed[], tokens: number): TimedVariant[] {
  const full = passed.filter(({ quantized }) => !quantized);
  const fastest = Math.max(...full.map((one) => one.roughTokensPerSecond));
  const seconds = Math.max(LEAST.seconds, tokens / fastest / 3);
  return passed.map((one) => {
    const speed = one.roughTokensPerSecond;
    const enough = Math.min(tokens, Math.max(LEAST.tokens, Math.ceil(seconds * speed)));
    return { ...one, tokens: 2 * speed < fastest ? enough : tokens, runs: [], fault: null };
  });
}

/** Adds a run to each variant in each round, until it has a fault. */
export async function timeVariants(
  context: RunContext,
  checker: Checker,
  timed: readonly TimedVariant[],
  plan: Pick<RoundPlan<TimedVariant>, "rounds" | "after">,
): Promise<void> {
  const measure = async ({ index, order, secondsLeft }: Round<TimedVariant>): Promise<void> => {
    const seconds = secondsLeft ?? 0;
    const left = seconds >= NOTABLE_SECONDS ? `, about ${formatDuration(seconds)} left` : "";
    for (const one of order) {
      const { variant, tokens, runs } = one;
      const message = `Round ${index + 1} of ${plan.rounds}: ${variant.name}${left}`;
      context.onEvent?.({ type: "status", message });
      const run = await generate(context, variant, greedy(tokens), checker.limitMs(tokens));
      one.fault = "fault" in run ? run.fault : unrepeatable(runs[0] ?? run, run);
      if (!("fault" in run)) runs.push(run);
    }
  };
  const checkpoint = checkpointOf(timed, ["runs", "fault"]);
  await runRounds({ ...plan, arms: timed, isActive: ({ fault }) => !fault, checkpoint, measure });
  await checkDifferingTexts(context, checker, timed);
}

function unrepeatable(first: Generation, run: Generation): Fault | null {
  const shared = sharedTokens(first, run);
  if (shared === first.tokens.length) return null;
  const message = `Two runs of the same input differ at token ${shared + 1}, as after a data race or a read of unset memory.`;
  return { kind: "wrong", message };
}

/** Two texts may differ at a near tie, or because one kernel goes wrong late. The logits tell. */
async function checkDifferingTexts(
  context: RunContext,
  checker: Checker,
  timed: readonly TimedVariant[],
): Promise<void> {
  const exact = timed.filter(({ quantized }) => !quantized);
  const cleared = new Map<TimedVariant, number>();
  const pairs = exact.flatMap((a, index) => exact.slice(index + 1).map((b) => [a, b] as const));
  for (const [a, b] of pairs) {
    const [textA, textB] = [a.runs[0], b.runs[0]];
    if (a.fault || b.fault || !textA || !textB) continue;
    const tokens = sharedTokens(textA, textB) + 1;
    if (tokens > Math.min(a.tokens, b.tokens)) continue;
    for (const one of [a, b].filter((one) => (cleared.get(one) ?? 0) < tokens)) {
      const message = `Checking ${one.variant.name} up to token ${tokens}, where two texts differ`;
      context.onEvent?.({ type: "status", message });
      const run = await checker.onModel(one, tokens);
      if ("fault" in run) one.fault = run.fault;
      cleared.set(one, tokens);
    }
  }
}
