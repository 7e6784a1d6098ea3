/** Where a variant spends its time, and on which instructions. None of these runs is timed. */
import { LlamatachError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { emulatedMix } from "../../mix/analysis/emulated.ts";
import type { Mix } from "../../mix/analysis/mix.ts";
import { sampledMix } from "../../mix/analysis/sampled.ts";
import { staticMix } from "../../mix/analysis/static.ts";
import { analyse } from "../../profile/stacks/hotspots.ts";
import { recordCommand } from "../../profile/recording/command.ts";
import { stackRoles } from "../../profile/stacks/roles.ts";
import type { Variant } from "../build/build.ts";
import { greedy, modelCommand, type Rig } from "./program.ts";
import type { Insight } from "./result.ts";

const SAMPLING = { seconds: 1, samples: 1000, leastHz: 997, mostHz: 9973 } as const;
const KEPT_FUNCTIONS = 5;

export interface Looked extends Insight {
  warnings: Warning[];
}

/** Profiles about a second of generation, of at most `tokens` tokens. */
export async function sampledInsight(
  rig: Rig,
  variant: Variant,
  { tokens, tokensPerSecond }: { tokens: number; tokensPerSecond: number },
  timeoutMs: number,
): Promise<Looked> {
  const { target, signal } = rig;
  const count = Math.min(tokens, Math.ceil(SAMPLING.seconds * tokensPerSecond));
  const wantedHz = Math.round((SAMPLING.samples * tokensPerSecond) / count);
  const frequency = Math.min(SAMPLING.mostHz, Math.max(SAMPLING.leastHz, wantedHz));
  const looked: Looked = { hotspot: null, mix: null, warnings: [] };
  await unlessLacking(looked, async () => {
    const command = modelCommand(rig, variant, greedy(count));
    const options = { frequency, callGraph: "fp", timeoutMs, signal } as const;
    const { profile, exit } = await recordCommand(target, command, options);
    if (exit.code !== 0) {
      throw new LlamatachError(
        "lab-no-profile",
        `${variant.name} did not finish while it was profiled.`,
        "",
      );
    }
    const roles = stackRoles(profile);
    const stacks = profile.stacks.filter((_, index) => roles[index] !== "loading");
    const [top] = analyse({ ...profile, stacks }).hotspots;
    looked.hotspot = top ? { name: top.name, share: top.self } : null;
    looked.mix = brief((await sampledMix(target, profile, { signal })).mix);
  });
  return looked;
}

/** What is left where nothing can be recorded. */
export async function staticInsight({ target, signal }: Rig, variant: Variant): Promise<Looked> {
  const looked: Looked = { hotspot: null, mix: null, warnings: [] };
  await unlessLacking(looked, async () => {
    const functions = [variant.kernel, "kai_run_matmul*", "kai_kernel_matmul*"];
    const request = { functions: variant.kleidiai ? functions : [variant.kernel], signal };
    looked.mix = brief((await staticMix(target, variant.path, request)).mix);
  });
  return looked;
}

/** Exactly one token: what a run of two tokens executes, less a run of one. */
export async function emulatedInsight(
  rig: Rig,
  variant: Variant,
  sveBits: number | undefined,
): Promise<Looked> {
  const alone = { ...rig, threads: 1 };
  const [command, minus] = [
    modelCommand(alone, variant, [...greedy(2), "a"]),
    modelCommand(alone, variant, [...greedy(1), "a"]),
  ];
  const looked: Looked = { hotspot: null, mix: null, warnings: [] };
  await unlessLacking(looked, async () => {
    const { mix } = await emulatedMix(rig.target, command, { minus, sveBits, signal: rig.signal });
    const [top] = mix.functions;
    looked.hotspot = top ? { name: top.name, share: top.share } : null;
    looked.mix = brief(mix);
  });
  return looked;
}

/** A missing tool costs only the figures that need it. */
async function unlessLacking(looked: Looked, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof LlamatachError)) throw error;
    const message = `A hotspot or a mix is missing. ${error.message} ${error.fix}`.trim();
    looked.warnings.push({ id: error.code, message });
  }
}

function brief(mix: Mix): Mix {
  return { ...mix, functions: mix.functions.slice(0, KEPT_FUNCTIONS) };
}
