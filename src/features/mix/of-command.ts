/** `mix -- COMMAND`. */
import { WorkError } from "../../system/errors.ts";
import { printedFigures } from "../../measure/program-output.ts";
import { detectHardware } from "../../hardware/detect.ts";
import { programFile } from "./binary/code-file.ts";
import { emulatedMix } from "./bases/emulated.ts";
import type { Basis } from "./shares/shares.ts";
import type { MixRun } from "./kind.ts";
import { keepRun } from "../../runs/save.ts";
import type { Program } from "../../terminal/command-line.ts";
import type { Target } from "../../system/target/target.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { chooseBasis, DEFAULT_LOOPS, type MixOptions } from "./options.ts";
import { mixOfProfile, mixRunOf, recordingOptions } from "./of-profile.ts";
import { profileCommand, readCommand, subjectOf } from "../profile/index.ts";

const TAIL_CHARS = 4000;

export async function mixOfCommand(
  target: Target,
  words: readonly string[],
  options: MixOptions,
): Promise<MixRun> {
  const program = await readCommand(target, words);
  const file = await programFile(target, program.command);
  const arm = file?.architecture === "aarch64" && file.elf !== null;
  const foreign = arm && target.arch !== "arm64";
  const possible: Basis[] = foreign ? ["emulated"] : ["sampled", "counted", "emulated"];
  const basis = chooseBasis(options, {
    noun: foreign ? "an Arm program on this CPU" : "a command",
    possible,
    fix: "Leave out --basis. For a static mix, name the file with no -- before it.",
  });
  if (basis === "emulated") return emulate(target, program, options);

  let tail = "";
  const run = await profileCommand(target, words, {
    ...(await recordingOptions(target, basis, options)),
    onOutput: (chunk, stream) => {
      tail = (tail + chunk.toString("latin1")).slice(-TAIL_CHARS);
      options.onOutput?.(chunk, stream);
    },
  });
  const kept = basis === "sampled" && run.profile ? await keepRun(run) : run;
  const mixed = await mixOfProfile(target, kept, basis, options);
  return { ...mixed, tokensPerSecond: printedFigures(tail).tokensPerSecond };
}

function emulate(
  unlocked: Target,
  { command, shown }: Program,
  options: MixOptions,
): Promise<MixRun> {
  const { loops = DEFAULT_LOOPS, timeoutSeconds, onEvent } = options;
  // Part of a run has no exact count, so Ctrl-C ends the work too.
  const stops = [options.signal, options.stop].flatMap((one) => one ?? []);
  return whileMeasuring(unlocked, { onEvent, signal: AbortSignal.any(stops) }, async (target) => {
    const { hardware } = await detectHardware(target, AbortSignal.any(stops));
    const limit = timeoutSeconds ? AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000)) : null;
    const signal = AbortSignal.any([...stops, ...(limit ? [limit] : [])]);
    const mixed = await emulatedMix(target, command, { ...options, loops, signal }).catch(
      (error: unknown) => {
        if (!limit?.aborted) throw error;
        const message = `The program did not end within ${timeoutSeconds} s under emulation.`;
        throw new WorkError("timeout", message, "Give it less work, or raise --timeout.");
      },
    );
    const message = `The program exited with status ${mixed.exitCode}. This is its mix up to then.`;
    const warnings = mixed.exitCode === 0 ? [] : [{ id: "command-failed", message }];
    return mixRunOf({ subject: subjectOf(shown), hardware, warnings }, mixed, options);
  });
}
