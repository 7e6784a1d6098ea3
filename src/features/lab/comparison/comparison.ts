/** Checks the variants, then times and profiles those that are right. */
import { type Bandwidth, measureBandwidth, type Unknown } from "../../../hardware/bandwidth.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { cpuRoofline, withoutLimit } from "../../../hardware/roofline.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { summarise } from "../../../measure/stats/summary.ts";
import type { Warning } from "../../../system/events.ts";
import { findObstacle } from "../../profile/index.ts";
import type { Variant } from "../build/build.ts";
import { Checker, type Passed, verdictOf } from "../check/check.ts";
import type { RunContext } from "../program.ts";
import type { Fault, LabRun, VariantResult } from "../kind.ts";
import { SCALAR } from "../sources/recipe.ts";
import { emulatedProfile, sampledProfile, staticProfile, type VariantProfile } from "./profile.ts";
import { planTiming, type TimedVariant, timeVariants } from "./timing.ts";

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
export interface ComparisonCache {
  bandwidth?: Bandwidth | Unknown;
  /** By the key of the binary. */
  profiles: Map<string | null, VariantProfile>;
}

interface ComparisonPlan {
  hardware: Hardware;
  tokens: number;
  rounds: number;
  cache: ComparisonCache;
  /** If this variant fails its check, the answer is given at once, without the others. */
  checkFirst?: string;
}

export class VariantComparison {
  readonly #context: RunContext;
  readonly #plan: ComparisonPlan;
  readonly #results = new Map<Variant, VariantResult>();
  /** By their message, since a missing tool gives every variant the same. */
  readonly #warnings = new Map<string, Warning>();

  constructor(context: RunContext, plan: ComparisonPlan) {
    this.#context = context;
    this.#plan = plan;
  }

  async run(variants: readonly Variant[]): Promise<Pick<LabRun, "variants" | "warnings">> {
    const checker = new Checker(this.#context, variants);
    const first = variants.find(({ name }) => name === this.#plan.checkFirst);
    const early = first && (await checker.check(first));
    if (early && "fault" in early)
      return { variants: [resultOf(first, early.fault)], warnings: [] };
    const passed: Passed[] = [];
    for (const variant of variants) {
      const checked = (variant === first && early) || (await checker.check(variant));
      this.#results.set(variant, resultOf(variant, "fault" in checked ? checked.fault : null));
      if (!("fault" in checked)) passed.push(checked);
    }
    await (this.#context.emulator.length > 0 ? this.#count(passed) : this.#time(passed, checker));
    return { variants: [...this.#results.values()], warnings: [...this.#warnings.values()] };
  }

  async #count(passed: Passed[]): Promise<void> {
    for (const { variant } of passed) {
      const profile = await this.#profile(variant, "Counting", emulatedProfile);
      const instructionsPerToken = profile.mix?.instructions ?? null;
      this.#results.set(variant, { ...resultOf(variant, null), instructionsPerToken, ...profile });
    }
  }

  async #time(passed: Passed[], checker: Checker): Promise<void> {
    const [context, { cache, rounds }] = [this.#context, this.#plan];
    const timed = planTiming(passed, this.#plan.tokens);
    const after = cache.bandwidth ? undefined : () => this.#timeMemory();
    await timeVariants(context, checker, timed, { rounds, after });
    const obstacle = await findObstacle(context.target, { signal: context.signal });
    if (obstacle) {
      const message = `There are no hotspots, and the mixes are static. ${obstacle.message} ${obstacle.fix}`;
      this.#warnings.set(message, { id: obstacle.id, message });
    }
    const scalar = timed.find(({ variant, fault }) => variant.name === SCALAR && !fault);
    const { bandwidth = { unknown: "It was not measured." } } = cache;
    for (const one of timed) {
      const { variant, fault, tokens, runs } = one;
      this.#results.set(variant, resultOf(variant, fault));
      if (fault) continue;
      const speed = summarise(speedsOf(one), true);
      const [tokensPerSecond, bytes] = [speed.median, runs[0]?.bytesPerToken ?? 0];
      const roofline =
        "unknown" in bandwidth
          ? withoutLimit(bytes, tokensPerSecond, bandwidth.unknown)
          : cpuRoofline(bytes, bandwidth, tokensPerSecond);
      const speedUp = scalar && scalar !== one ? comparePairs(timesOf(scalar), timesOf(one)) : null;
      const sampled = (): Promise<VariantProfile> =>
        sampledProfile(context, variant, { tokens, tokensPerSecond }, checker.limitMs(tokens));
      const profile = await this.#profile(variant, "Profiling", obstacle ? staticProfile : sampled);
      const figures = { tokensPerSecond, speed, tokens, speedUp, roofline, ...profile };
      this.#results.set(variant, { ...resultOf(variant, null), ...figures });
    }
  }

  /** Memory's speed varies as the variants' does, so it is taken in the same rounds. The best is kept. */
  async #timeMemory(): Promise<void> {
    const [{ target, threads, signal }, { hardware, cache }] = [this.#context, this.#plan];
    const next = await measureBandwidth(target, { hardware, threads, rounds: 2, signal });
    const rate = (one?: Bandwidth | Unknown): number =>
      one && "bytesPerSecond" in one ? one.bytesPerSecond : 0;
    if (rate(next) >= rate(cache.bandwidth)) cache.bandwidth = next;
  }

  async #profile(
    variant: Variant,
    verb: string,
    take: (context: RunContext, variant: Variant) => Promise<VariantProfile>,
  ): Promise<Pick<VariantResult, "hotspot" | "mix">> {
    const { profiles } = this.#plan.cache;
    const known = profiles.get(variant.key);
    if (!known) this.#context.onEvent?.({ type: "status", message: `${verb} ${variant.name}` });
    const profile = known ?? (await take(this.#context, variant));
    profiles.set(variant.key, profile);
    if (profile.warning) this.#warnings.set(profile.warning.message, profile.warning);
    return { hotspot: profile.hotspot, mix: profile.mix };
  }
}

function resultOf(variant: Variant, fault: Fault | null): VariantResult {
  return { ...verdictOf(variant, fault), ...NO_FIGURES };
}

function speedsOf({ runs }: TimedVariant): number[] {
  return runs.map(({ tokensPerSecond }) => tokensPerSecond);
}

/** Seconds for a token, in each round. */
function timesOf(timed: TimedVariant): number[] {
  return speedsOf(timed).map((speed) => 1 / speed);
}
