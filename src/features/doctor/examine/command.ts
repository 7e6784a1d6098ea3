/** Runs any program once, under the profiler where there is one. */

import { basename } from "node:path";
import { LlamatachError, WorkError } from "../../../system/errors.ts";
import { hottestBinary, isRust } from "./code.ts";
import { printedFigures, threadsIn } from "../../../measure/program-output.ts";
import type { Program } from "../../../terminal/command-line.ts";
import { hideSecretsInText } from "../../../system/secrets.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { cpuRoofline, type Roofline, withoutLimit } from "../../../hardware/roofline.ts";
import { watchSlowdowns } from "../../../hardware/slowdowns.ts";
import { resolveModel } from "../../../model/resolve.ts";
import { type Profile, recordCommand, subjectOf } from "../../profile/index.ts";
import { exitWithin } from "../../../system/target/child.ts";
import type { Command, Exit, Target } from "../../../system/target/target.ts";
import {
  type Examination,
  inspectMachine,
  readCode,
  timeMemory,
  whyNotProfiled,
} from "./examination.ts";
import type { DoctorOptions } from "../options.ts";

/** A server never ends, and a profile gains nothing from more. */
const COMMAND_SECONDS = 30;
const KEPT_CHARS = 16_384;

interface CommandResult {
  exit: Exit;
  stopped: boolean;
  /** The end of both its streams. */
  output: string;
  profile: Profile | null;
}

export async function examineCommand(
  target: Target,
  { command, shown }: Program,
  options: DoctorOptions,
): Promise<Examination> {
  const { hardware, warnings, busyCpus } = await inspectMachine(target, options);
  const { argv } = command;
  const [program = ""] = argv;
  const name = basename(program);
  const [path = target.resolve(program)] = name === program ? await target.which(name) : [];
  const unprofiled = await whyNotProfiled(target, options);
  const slowdownsSince = await watchSlowdowns(target, hardware, options.signal);
  options.onEvent?.({ type: "status", message: `Running ${name}` });
  const canRecord = unprofiled.length === 0;
  const { exit, stopped, output, profile } = await runOnce(target, command, canRecord, options);
  const slowdowns = await slowdownsSince();
  if (stopped) {
    const message = `${name} was stopped after ${options.timeoutSeconds ?? COMMAND_SECONDS} s. --timeout sets that.`;
    warnings.push({ id: "command-stopped", message });
  } else if (exit.code !== 0) {
    const how = exit.startError ?? exit.signal ?? `status ${exit.code}`;
    const last = hideSecretsInText(output.trim().split("\n").slice(-3).join("\n")).slice(-400);
    const message = `${name} failed (${how}).\n${last}`.trim();
    throw new WorkError("command-failed", message, "Make it run by itself first.");
  }
  const threads = threadsIn(argv);
  const { roofline, ...memory } = await commandLimit(target, hardware, argv, output, options);
  const { skipped, ...code } = await readCode(target, profile, path, options);
  const rust = await isRust(target, hottestBinary(profile) ?? path, options);
  return {
    examined: "command",
    subject: subjectOf(shown),
    engines: [],
    evidence: [
      { hardware, program: { argv: shown, rust }, threads, roofline, slowdowns, busyCpus, ...code },
    ],
    ...memory,
    skipped: [...unprofiled, ...skipped, ...memory.skipped],
    warnings,
  };
}

async function runOnce(
  target: Target,
  command: Command,
  record: boolean,
  { timeoutSeconds = COMMAND_SECONDS, signal, onEvent }: DoctorOptions,
): Promise<CommandResult> {
  const timeoutMs = timeoutSeconds * 1000;
  let output = "";
  const onOutput = (chunk: Buffer): void => {
    output = (output + chunk.toString()).slice(-KEPT_CHARS);
  };
  if (record) {
    const recording = { frequency: 251, timeoutMs, onOutput, signal, onEvent };
    const { exit, stopped, profile } = await recordCommand(target, command, recording);
    return { exit, stopped, profile, output };
  }
  const child = target.spawn({ ...command, startsGroups: true });
  child.stdin.end();
  child.stdout.on("data", onOutput);
  child.stderr.on("data", onOutput);
  const { exit, timedOut } = await exitWithin(child, { timeoutMs, signal });
  return { exit, stopped: timedOut, profile: null, output };
}

async function commandLimit(
  target: Target,
  hardware: Hardware,
  argv: readonly string[],
  output: string,
  options: DoctorOptions,
): Promise<Pick<Examination, "model" | "bandwidth" | "skipped"> & { roofline?: Roofline }> {
  const { tokensPerSecond, ...printed } = printedFigures(output);
  const file = argv
    .map((word) => word.replace(/^--[\w-]+=/, ""))
    .find((word) => word.endsWith(".gguf"));
  const model = await resolveModel(target.resolve(file ?? ""), target, options).then(
    (opened) => opened.model.summary,
    (error: unknown) => (error instanceof LlamatachError ? null : Promise.reject(error)),
  );
  const bytes = printed.bytesPerToken ?? model?.bytesPerToken;
  if (!bytes) {
    const reason = "The roofline. The command names no GGUF file, and prints no `MB per token`.";
    return { skipped: [{ id: "roofline", reason }] };
  }
  const ram =
    printed.bytesPerToken || hardware.gpus.length === 0
      ? await timeMemory(target, hardware, options)
      : { unknown: "A command does not say what it puts on the GPU; give doctor the model." };
  if ("unknown" in ram)
    return { model, skipped: [], roofline: withoutLimit(bytes, tokensPerSecond, ram.unknown) };
  return { model, bandwidth: ram, skipped: [], roofline: cpuRoofline(bytes, ram, tokensPerSecond) };
}
