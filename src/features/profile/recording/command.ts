/** Records any program. */
import type { Warning } from "../../../system/events.ts";
import type { Command, Target } from "../../../system/target/target.ts";
import { withCapture } from "./capture.ts";
import { installAdvice } from "./perf-obstacles.ts";
import type { CommandRecording, RecordOptions } from "./recording.ts";
import { type Supervision, supervise } from "./supervise.ts";

/** A program that fails is an outcome, and keeps its profile. */
export function recordCommand(
  target: Target,
  command: Command,
  options: RecordOptions & Supervision = {},
): Promise<CommandRecording> {
  return withCapture(target, options, async (capture) => {
    const program = capture.spawn({ ...command, startsGroups: true }, true);
    const outcome = await supervise(program, capture.started(), options);
    const recording = await capture.read(null);
    if (!capture.meter) recording.warnings.push(await polledPeak(target));
    return { ...recording, ...outcome };
  });
}

async function polledPeak(target: Target): Promise<Warning> {
  const message = `Peak memory was polled, and misses a short, last rise. GNU time gives the exact figure. ${await installAdvice(target, "time")}`;
  return { id: "peak-polled", message };
}
