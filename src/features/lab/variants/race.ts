/** Times the variants in turns, each sample in a fresh process. */
import { formatDuration } from "../../../system/units.ts";
import { roundOrder } from "../../../measure/stats/interleave.ts";
import type { Checker, Passed } from "./check.ts";
import type { Fault } from "./fault.ts";
import { sharedTokens } from "./logits.ts";
import { type Generation, generate, greedy, type Rig } from "./program.ts";

/** No sample is shortened below either. */
const LEAST = { seconds: 1, tokens: 8 } as const;

/** A shorter wait needs no estimate. */
const NOTABLE_SECONDS = 10;

export interface Lane extends Passed {
  /** In each run. */
  tokens: number;
  runs: Generation[];
  fault: Fault | null;
}

/**
 * A variant that would take over twice as long as the fastest one with 32-bit weights writes
 * fewer tokens, for a third as long as that one does.
 */
export function planLanes(entrants: readonly Passed[], tokens: number): Lane[] {
  const full = entrants.filter(({ quantized }) => !quantized);
  const fastest = Math.max(...full.map((one) => one.roughTokensPerSecond));
  const seconds = Math.max(LEAST.seconds, tokens / fastest / 3);
  return entrants.map((entrant) => {
    const speed = entrant.roughTokensPerSecond;
    const enough = Math.min(tokens, Math.max(LEAST.tokens, Math.ceil(seconds * speed)));
    return { ...entrant, tokens: 2 * speed < fastest ? enough : tokens, runs: [], fault: null };
  });
}

/** Fills the lanes. `between` is awaited after each round. */
export async function race(
  rig: Rig,
  checker: Checker,
  lanes: readonly Lane[],
  rounds: number,
  between: () => Promise<void>,
): Promise<void> {
  const startedMs = performance.now();
  for (let round = 0; round < rounds; round++) {
    const seconds = round && (((performance.now() - startedMs) / 1000) * (rounds - round)) / round;
    const left = seconds >= NOTABLE_SECONDS ? `, about ${formatDuration(seconds)} left` : "";
    for (const lane of roundOrder(lanes, round).filter(({ fault }) => !fault)) {
      const message = `Round ${round + 1} of ${rounds}: ${lane.variant.name}${left}`;
      rig.onEvent?.({ type: "status", message });
      const { variant, tokens, runs } = lane;
      const run = await generate(rig, variant, greedy(tokens), checker.limitMs(tokens));
      lane.fault = "fault" in run ? run.fault : unsteady(runs[0] ?? run, run);
      if (!("fault" in run)) runs.push(run);
    }
    await between();
  }
  await settleDisputes(rig, checker, lanes);
}

function unsteady(first: Generation, run: Generation): Fault | null {
  const shared = sharedTokens(first, run);
  if (shared === first.tokens.length) return null;
  const message = `Two runs of the same input differ at token ${shared + 1}, as after a data race or a read of unset memory.`;
  return { kind: "wrong", message };
}

/** Two texts may part at a near tie, or because one kernel goes wrong late. The logits tell. */
async function settleDisputes(rig: Rig, checker: Checker, lanes: readonly Lane[]): Promise<void> {
  const exact = lanes.filter(({ quantized }) => !quantized);
  const cleared = new Map<Lane, number>();
  const pairs = exact.flatMap((a, index) => exact.slice(index + 1).map((b) => [a, b] as const));
  for (const [a, b] of pairs) {
    const [textA, textB] = [a.runs[0], b.runs[0]];
    if (a.fault || b.fault || !textA || !textB) continue;
    const tokens = sharedTokens(textA, textB) + 1;
    if (tokens > Math.min(a.tokens, b.tokens)) continue;
    for (const lane of [a, b].filter((one) => (cleared.get(one) ?? 0) < tokens)) {
      const message = `Checking ${lane.variant.name} up to token ${tokens}, where two texts part`;
      rig.onEvent?.({ type: "status", message });
      const run = await checker.onModel(lane, tokens);
      if ("fault" in run) lane.fault = run.fault;
      cleared.set(lane, tokens);
    }
  }
}
