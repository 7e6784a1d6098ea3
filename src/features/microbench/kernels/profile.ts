/** Records the loops that call some kernels, and nothing of their set-up. */
import { WorkError } from "../../../system/errors.ts";
import type { Observed } from "../../../system/events.ts";
import type { Profile, Stack } from "../../profile/stacks/profile.ts";
import { withCapture } from "../../profile/recording/capture.ts";
import type { Recording } from "../../profile/recording/recording.ts";
import type { PhaseWindow } from "../../profile/recording/sampler.ts";
import { inPhases } from "../../profile/stacks/selection.ts";
import type { Target } from "../../../system/target/target.ts";
import type { Case } from "./catalogue.ts";
import { type Answer, type Reach, withProcess } from "./client.ts";
import { figureName } from "./names.ts";
import type { Setup } from "./protocol.ts";

/** The benchmarks share the first equally, and each gets at least the second. */
const SECONDS = { all: 3, each: 0.1 } as const;
/** In all. Each holds a copy of the stack, so a longer recording takes them at a lower rate. */
const SAMPLES = 1500;
/** A recorder knows only a model's phases, and takes whatever is in none for loading. */
const LOOPS = "generation";
const GGML = /^(lib)?ggml/;

export function recordKernels(
  reach: Reach,
  setup: Setup,
  tasks: readonly Case[],
  observed: Observed,
): Promise<Recording> {
  const seconds = Math.max(SECONDS.each, SECONDS.all / tasks.length);
  // An odd rate does not keep step with the system's timer.
  const frequency = Math.round(SAMPLES / (seconds * tasks.length)) | 1;
  return withCapture(reach.target, { ...observed, frequency }, async (capture) => {
    const target: Target = {
      ...reach.target,
      spawn: (command) => capture.spawn(command, false).child,
    };
    const windows: PhaseWindow[] = [];
    observed.onEvent?.({ type: "status", message: "Recording the kernels" });
    await withProcess({ ...reach, target }, setup, async (process) => {
      for (const task of tasks) {
        if (windows.length > 0) await capture.enter("load");
        valueOf<"prepare">(await process.call("prepare", { task }), task);
        await capture.enter(LOOPS);
        windows.push({
          phase: LOOPS,
          ...valueOf<"spin">(await process.call("spin", { seconds }), task),
        });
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
    merged.set(key, {
      thread: stack.thread,
      frames,
      phase: null,
      samples: samples + stack.samples,
      weight: weight + stack.weight,
    });
  }
  return {
    ...rest,
    stacks: [...merged.values()],
    binaries: binaries
      .map((binary) => ({ ...binary, hits: binary.hits.map((hit) => ({ ...hit, phase: null })) }))
      .filter(({ hits }) => hits.length > 0),
  };
}
