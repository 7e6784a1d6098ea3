/** `microbench --profile`: it follows the timing, so that the recorder slows no sample. */
import { InputError, LlamatachError, WorkError } from "../../system/errors.ts";
import type { Observed, Warning } from "../../system/events.ts";
import { sampledMix } from "../mix/index.ts";
import {
  findObstacle,
  inPhases,
  type PhaseWindow,
  type Profile,
  profileRunOf,
  type Recording,
  type Stack,
  withCapture,
} from "../profile/index.ts";
import type { MicrobenchRun } from "./record.ts";
import { saveRun, unlessStored } from "../../runs/save.ts";
import type { Target } from "../../system/target/target.ts";
import type { Measurement } from "./rounds.ts";
import type { Case } from "./benchmarks/catalogue.ts";
import { type Answer, type WorkerHost, withProcess } from "./worker/client.ts";
import { figureName } from "./benchmarks/names.ts";

const KEPT_HOTSPOTS = 40;
/** The benchmarks share the first equally, and each gets at least the second. */
const SECONDS = { all: 3, each: 0.1 } as const;
/** In all. Each holds a copy of the stack, so a longer recording takes them at a lower rate. */
const SAMPLES = 1500;
/** A recorder knows only a model's phases, and takes whatever is in none for loading. */
const LOOPS = "generation";
const GGML = /^(lib)?ggml/;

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
  host: WorkerHost,
  measurements: readonly Measurement[],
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
  const timed = measurements.filter(({ failure }) => !failure);
  const recording = await recordKernels(host, timed, observed).catch(warn("profile"));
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
  const mixed = await sampledMix(host.target, profile, observed).catch(warn("instruction mix"));
  const { id, samples, hotspots } = run;
  const kept = { id, samples, hotspots: hotspots.slice(0, KEPT_HOTSPOTS), stacks: run.profile };
  return {
    profile: { ...kept, mix: mixed?.mix ?? null },
    warnings: [...warnings, ...(mixed?.warnings ?? [])].map(withoutRate),
  };
}

/** A recorder's advice may name `profile`'s --freq, which `microbench` lacks. */
function withoutRate({ id, message }: Warning): Warning {
  return { id, message: message.replace(/ [^.]*--freq[^.]*\./g, "") };
}

/** Records the loops that call the kernels, and nothing of their set-up. */
async function recordKernels(
  host: WorkerHost,
  measurements: readonly Measurement[],
  observed: Observed,
): Promise<Recording | null> {
  const [first] = measurements;
  if (!first) return null;
  const seconds = Math.max(SECONDS.each, SECONDS.all / measurements.length);
  // An odd rate does not keep step with the system's timer.
  const frequency = Math.round(SAMPLES / (seconds * measurements.length)) | 1;
  return withCapture(host.target, { ...observed, frequency }, async (capture) => {
    const target: Target = {
      ...host.target,
      spawn: (command) => capture.spawn(command, false).child,
    };
    const windows: PhaseWindow[] = [];
    observed.onEvent?.({ type: "status", message: "Recording the kernels" });
    await withProcess({ ...host, target }, first.setup, async (process) => {
      for (const { task } of measurements) {
        if (windows.length > 0) await capture.enter("load");
        valueOf<"prepare">(await process.call("prepare", { task }), task);
        await capture.enter(LOOPS);
        const span = valueOf<"spin">(await process.call("spin", { seconds }), task);
        windows.push({ phase: LOOPS, ...span });
      }
      await capture.stop();
    });
    const recording = await capture.read(windows);
    return { ...recording, profile: loopsOf(recording.profile) };
  });
}

function valueOf<Op extends "prepare" | "spin">(
  answer: Answer<Op>,
  task: Case,
): Extract<Answer<Op>, { value: unknown }>["value"] {
  if ("value" in answer) return answer.value;
  const message = `${figureName(task)} failed while it was recorded. ${answer.failure.message}`;
  throw new WorkError("kernel-failed", message, "Leave it out with a filter.");
}

/** Each stack starts where it enters ggml. One that never does is the call's overhead, and keeps its leaf. */
function loopsOf(whole: Profile): Profile {
  const { stacks, binaries, ...rest } = inPhases(whole, [LOOPS]);
  const merged = new Map<string, Stack>();
  for (const stack of stacks) {
    const entry = stack.frames.findIndex((index) => GGML.test(whole.frames[index]?.library ?? ""));
    const frames = stack.frames.slice(entry);
    const key = `${stack.thread} ${frames.join()}`;
    const { samples = 0, weight = 0 } = merged.get(key) ?? {};
    const sums = { samples: samples + stack.samples, weight: weight + stack.weight };
    merged.set(key, { thread: stack.thread, frames, phase: null, ...sums });
  }
  return {
    ...rest,
    stacks: [...merged.values()],
    binaries: binaries
      .map((binary) => ({ ...binary, hits: binary.hits.map((hit) => ({ ...hit, phase: null })) }))
      .filter(({ hits }) => hits.length > 0),
  };
}
