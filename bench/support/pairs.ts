import { parseArgs } from "node:util";
import { median } from "simple-statistics";
import type { Speeds } from "../../src/measure/driver.ts";
import { locateEngines } from "../../src/engines/locate.ts";
import { type Comparison, comparePairs } from "../../src/measure/stats/comparison.ts";
import { runRounds } from "../../src/measure/rounds.ts";
import { localTarget } from "../../src/system/target/local.ts";

export const PAIRS = 10;

/** The llama-bench that `--engine` names. */
export async function engineArgument(): Promise<string> {
  const { engine } = parseArgs({ options: { engine: { type: "string" } } }).values;
  if (!engine) throw new Error("Give --engine a native build of llama.cpp v0.4.0.");
  const [program] = await locateEngines(localTarget, [engine]);
  return program as string;
}

/** Runs every arm once a round, in ABBA order. */
export async function interleave<T>(
  arms: readonly (() => Promise<T>)[],
  rounds: number = PAIRS,
): Promise<T[][]> {
  const results = arms.map((): T[] => []);
  await runRounds({
    arms: [...arms.entries()],
    rounds,
    async measure({ order }) {
      for (const [index, arm] of order) results[index]?.push(await arm());
    },
  });
  return results;
}

/** `other` against `base` on any measure of time. */
export function compareBy(
  base: readonly Speeds[] = [],
  other: readonly Speeds[] = [],
  seconds: (speeds: Speeds) => number,
): Comparison {
  return comparePairs(base.map(seconds), other.map(seconds));
}

export function ratioText({ ratio, low, high }: Comparison): string {
  return `${ratio.toFixed(3)} (${low?.toFixed(3)} to ${high?.toFixed(3)})`;
}

export function speedsText(runs: readonly Speeds[] = []): string {
  const middle = (phase: keyof Speeds): string => median(runs.map((run) => run[phase])).toFixed(1);
  return `pp ${middle("pp")}, tg ${middle("tg")}`;
}

export function threeDigits(value: number): string {
  return value.toFixed(3);
}
