/** `microbench --profile`: it follows the timing, so that the recorder slows no sample. */
import { InputError, LlamatachError, WorkError } from "../../system/errors.ts";
import type { Observed, Warning } from "../../system/events.ts";
import { recordKernels } from "./kernels/profile.ts";
import { sampledMix } from "../mix/analysis/sampled.ts";
import { findObstacle } from "../profile/recording/recorder.ts";
import type { MicrobenchRun } from "./record.ts";
import { saveRun, unlessStored } from "../../runs/save.ts";
import type { Target } from "../../system/target/target.ts";
import type { Rounds } from "./rounds.ts";
import { profileRunOf } from "../profile/stored-run.ts";

const KEPT_HOTSPOTS = 40;

/** Refuses before anything is timed. */
export async function checkProfile(
  target: Target,
  libraries: number,
  { signal }: Observed,
): Promise<void> {
  if (libraries > 1) {
    const fix = "Give one --engine, and at most one --variant.";
    throw new InputError("bad-usage", "--profile records one library at a time.", fix);
  }
  const obstacle = await findObstacle(target, { signal });
  if (obstacle) throw new WorkError(obstacle.id, obstacle.message, obstacle.fix);
}

/** Stores it as a run of `profile` too. What goes wrong is a warning, so that the times are kept. */
export async function profileKernels(
  { rig, tallies }: Rounds,
  { subject, hardware, engines, model }: MicrobenchRun,
  observed: Observed,
): Promise<Pick<MicrobenchRun, "profile" | "warnings">> {
  const warnings: Warning[] = [];
  const warn =
    (what: string) =>
    (error: unknown): null => {
      if (!(error instanceof LlamatachError)) throw error;
      warnings.push({
        id: error.code,
        message: `There is no ${what}. ${error.message} ${error.fix}`,
      });
      return null;
    };
  const [setup] = rig.setups.values();
  const tasks = tallies.flatMap(({ task, failure }) => (failure ? [] : task));
  const recording =
    setup &&
    tasks.length > 0 &&
    (await recordKernels(rig.reach, setup, tasks, observed).catch(warn("profile")));
  if (!recording) return { profile: null, warnings };
  const { profile, recorder } = recording;
  const run = profileRunOf(
    { subject, hardware, engines, model, recorder, warnings: recording.warnings },
    profile,
  );
  // The stacks were cut at ggml's entry on purpose.
  run.warnings = run.warnings.filter(({ id }) => id !== "broken-stacks");
  if (run.quality) run.quality.brokenShare = null;
  warnings.push(...run.warnings);
  if (!run.profile) return { profile: null, warnings: warnings.map(withoutRate) };
  warnings.push(...(await unlessStored(`Run ${run.id}`, saveRun(run))));
  const mixed = await sampledMix(rig.reach.target, profile, observed).catch(
    warn("instruction mix"),
  );
  const { id, samples, hotspots } = run;
  return {
    profile: {
      id,
      samples,
      hotspots: hotspots.slice(0, KEPT_HOTSPOTS),
      stacks: run.profile,
      mix: mixed?.mix ?? null,
    },
    warnings: [...warnings, ...(mixed?.warnings ?? [])].map(withoutRate),
  };
}

/** A recorder's advice may name `profile`'s --freq, which `microbench` lacks. */
function withoutRate({ id, message }: Warning): Warning {
  return { id, message: message.replace(/ [^.]*--freq[^.]*\./g, "") };
}
