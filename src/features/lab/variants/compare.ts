/** Checks the variants, then races and explains those that are right. */
import type { Warning } from "../../../system/events.ts";
import { type Bandwidth, measureBandwidth, type Unknown } from "../../../hardware/bandwidth.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { cpuRoofline, withoutLimit } from "../../../hardware/roofline.ts";
import { findObstacle } from "../../profile/recording/recorder.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { summarise } from "../../../measure/stats/summary.ts";
import type { Variant } from "../build/build.ts";
import type { Checker, Passed } from "./check.ts";
import { emulatedInsight, type Looked, sampledInsight, staticInsight } from "./insight.ts";
import type { Rig } from "./program.ts";
import { type Lane, planLanes, race } from "./race.ts";
import { SCALAR } from "./recipe.ts";
import { type VariantResult, verdictOf } from "./result.ts";

const NO_FIGURES = {
  tokensPerSecond: null,
  speed: null,
  tokens: null,
  speedUp: null,
  roofline: null,
  instructionsPerToken: null,
  hotspot: null,
  mix: null,
} as const;

/** What one comparison leaves for the next, while a folder is watched. */
export interface Kept {
  bandwidth?: Bandwidth | Unknown;
  /** By the key of the binary. */
  insights: Map<string | null, Looked>;
}

export interface Contest {
  rig: Rig;
  checker: Checker;
  hardware: Hardware;
  tokens: number;
  rounds: number;
  sveBits: number | undefined;
  kept: Kept;
  /** If this variant fails its check, the answer is given at once, without the others. */
  awaited: string | null;
}

export interface Compared {
  variants: VariantResult[];
  warnings: Warning[];
}

export async function compareVariants(
  contest: Contest,
  variants: readonly Variant[],
): Promise<Compared> {
  const results = new Map<Variant, VariantResult>();
  const entrants: Passed[] = [];
  const awaited = variants.find(({ name }) => name === contest.awaited);
  const early = awaited && (await contest.checker.check(awaited));
  if (awaited && early && "fault" in early) {
    return { variants: [{ ...verdictOf(awaited, early.fault), ...NO_FIGURES }], warnings: [] };
  }
  for (const variant of variants) {
    const checked = (variant === awaited && early) || (await contest.checker.check(variant));
    const fault = "fault" in checked ? checked.fault : null;
    results.set(variant, { ...verdictOf(variant, fault), ...NO_FIGURES });
    if (!("fault" in checked)) entrants.push(checked);
  }
  const update: Update = (variant, figures) => Object.assign(results.get(variant) ?? {}, figures);
  const study = contest.rig.emulator.length > 0 ? counted : raced;
  const warnings = await study(contest, entrants, update);
  const distinct = new Map(warnings.map((warning) => [warning.message, warning]));
  return { variants: [...results.values()], warnings: [...distinct.values()] };
}

type Update = (variant: Variant, figures: Partial<VariantResult>) => void;

async function counted(contest: Contest, entrants: Passed[], update: Update): Promise<Warning[]> {
  const all: Warning[] = [];
  for (const { variant } of entrants) {
    const { warnings, ...insight } = await lookOnce(contest, variant, "Counting", () =>
      emulatedInsight(contest.rig, variant, contest.sveBits),
    );
    update(variant, { ...insight, instructionsPerToken: insight.mix?.instructions ?? null });
    all.push(...warnings);
  }
  return all;
}

async function raced(contest: Contest, entrants: Passed[], update: Update): Promise<Warning[]> {
  const { rig, checker, kept } = contest;
  const lanes = planLanes(entrants, contest.tokens);
  const known = kept.bandwidth !== undefined;
  await race(rig, checker, lanes, contest.rounds, async () => {
    if (!known) await probeMemory(contest);
  });
  const obstacle = await findObstacle(rig.target, { signal: rig.signal });
  const all: Warning[] = [];
  if (obstacle) {
    const message = `There are no hotspots, and the mixes are static. ${obstacle.message} ${obstacle.fix}`;
    all.push({ id: obstacle.id, message });
  }
  const scalar = lanes.find(({ variant, fault }) => variant.name === SCALAR && !fault);
  for (const lane of lanes) {
    const { variant, fault, tokens, runs } = lane;
    update(variant, verdictOf(variant, fault));
    if (fault) continue;
    const speed = summarise(
      runs.map((run) => run.tokensPerSecond),
      true,
    );
    const [tokensPerSecond, bytes] = [speed.median, runs[0]?.bytesPerToken ?? 0];
    const { bandwidth = { unknown: "It was not measured." } } = kept;
    const roofline =
      "unknown" in bandwidth
        ? withoutLimit(bytes, tokensPerSecond, bandwidth.unknown)
        : cpuRoofline(bytes, bandwidth, tokensPerSecond);
    const speedUp = scalar && scalar !== lane ? comparePairs(paces(scalar), paces(lane)) : null;
    const { warnings, ...insight } = await lookOnce(contest, variant, "Profiling", () =>
      obstacle
        ? staticInsight(rig, variant)
        : sampledInsight(rig, variant, { tokens, tokensPerSecond }, checker.limitMs(tokens)),
    );
    update(variant, { tokensPerSecond, speed, tokens, speedUp, roofline, ...insight });
    all.push(...warnings);
  }
  return all;
}

/** Memory's speed wanders as the variants' does, so it is taken in the same rounds. The best is kept. */
async function probeMemory({ rig, hardware, kept }: Contest): Promise<void> {
  const { target, threads, signal } = rig;
  const next = await measureBandwidth(target, { hardware, threads, rounds: 2, signal });
  const rate = (one?: Bandwidth | Unknown): number =>
    one && "bytesPerSecond" in one ? one.bytesPerSecond : 0;
  if (rate(next) >= rate(kept.bandwidth)) kept.bandwidth = next;
}

async function lookOnce(
  { rig, kept }: Contest,
  { key, name }: Variant,
  verb: string,
  look: () => Promise<Looked>,
): Promise<Looked> {
  if (!kept.insights.has(key)) rig.onEvent?.({ type: "status", message: `${verb} ${name}` });
  const looked = kept.insights.get(key) ?? (await look());
  kept.insights.set(key, looked);
  return looked;
}

/** Seconds for a token, in each round. */
function paces({ runs }: Lane): number[] {
  return runs.map(({ tokensPerSecond }) => 1 / tokensPerSecond);
}
