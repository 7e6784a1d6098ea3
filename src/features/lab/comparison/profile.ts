/** Where a variant spends its time, and on which instructions. None of these runs is timed. */
import { LlamatachError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import type { Command } from "../../../system/target/target.ts";
import { emulatedMix, sampledMix, staticMix } from "../../mix/index.ts";
import { analyse, recordCommand, stackRoles } from "../../profile/index.ts";
import type { Variant } from "../build/build.ts";
import { greedy, modelCommand, type RunContext } from "../program.ts";
import type { VariantResult } from "../kind.ts";

const SAMPLING = { seconds: 1, samples: 1000, leastHz: 997, mostHz: 9973 } as const;
const KEPT_FUNCTIONS = 5;

export interface VariantProfile extends Pick<VariantResult, "hotspot" | "mix"> {
  /** Why one of them is missing. */
  warning?: Warning;
}

/** Profiles about a second of generation, of at most `tokens` tokens. */
export function sampledProfile(
  context: RunContext,
  variant: Variant,
  { tokens, tokensPerSecond }: { tokens: number; tokensPerSecond: number },
  timeoutMs: number,
): Promise<VariantProfile> {
  const { target, signal } = context;
  const count = Math.min(tokens, Math.ceil(SAMPLING.seconds * tokensPerSecond));
  const wantedHz = Math.round((SAMPLING.samples * tokensPerSecond) / count);
  const frequency = Math.min(SAMPLING.mostHz, Math.max(SAMPLING.leastHz, wantedHz));
  return profileWith(async (found) => {
    const command = modelCommand(context, variant, greedy(count));
    const options = { frequency, callGraph: "fp", timeoutMs, signal } as const;
    const { profile, exit } = await recordCommand(target, command, options);
    if (exit.code !== 0) {
      const message = `${variant.name} did not finish while it was profiled.`;
      throw new LlamatachError("lab-no-profile", message, "");
    }
    const roles = stackRoles(profile);
    const stacks = profile.stacks.filter((_, index) => roles[index] !== "loading");
    const [top] = analyse({ ...profile, stacks }).hotspots;
    found.hotspot = top ? { name: top.name, share: top.self } : null;
    found.mix = (await sampledMix(target, profile, { signal })).mix;
  });
}

/** What is left where nothing can be recorded. */
export function staticProfile(
  { target, signal }: RunContext,
  variant: Variant,
): Promise<VariantProfile> {
  return profileWith(async (found) => {
    const functions = [variant.kernel, "kai_run_matmul*", "kai_kernel_matmul*"];
    const request = { functions: variant.kleidiai ? functions : [variant.kernel], signal };
    found.mix = (await staticMix(target, variant.path, request)).mix;
  });
}

/** Exactly one token: what a run of two tokens executes, less a run of one. */
export function emulatedProfile(context: RunContext, variant: Variant): Promise<VariantProfile> {
  const { target, sveBits, signal } = context;
  const writing = (tokens: number): Command =>
    modelCommand({ ...context, threads: 1 }, variant, [...greedy(tokens), "a"]);
  return profileWith(async (found) => {
    const { mix } = await emulatedMix(target, writing(2), { minus: writing(1), sveBits, signal });
    const [top] = mix.functions;
    found.hotspot = top ? { name: top.name, share: top.share } : null;
    found.mix = mix;
  });
}

/** A missing tool costs only the figures that need it. */
async function profileWith(
  fill: (found: VariantProfile) => Promise<void>,
): Promise<VariantProfile> {
  const found: VariantProfile = { hotspot: null, mix: null };
  try {
    await fill(found);
  } catch (error) {
    if (!(error instanceof LlamatachError)) throw error;
    const message = `A hotspot or a mix is missing. ${error.message} ${error.fix}`.trim();
    found.warning = { id: error.code, message };
  }
  found.mix &&= { ...found.mix, functions: found.mix.functions.slice(0, KEPT_FUNCTIONS) };
  return found;
}
