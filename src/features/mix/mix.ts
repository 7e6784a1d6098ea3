import { InputError } from "../../system/errors.ts";
import { detectHardware } from "../../hardware/detect.ts";
import type { CodeFile } from "./binary/code-file.ts";
import { staticMix } from "./bases/static.ts";
import type { MixRun } from "./kind.ts";
import type { ProfileRun } from "../profile/kind.ts";
import { keepRun, saveRun, unlessStored } from "../../runs/save.ts";
import type { Target } from "../../system/target/target.ts";
import { checkProfileOptions, findProfile, importProfile, withPhases } from "../profile/index.ts";
import { onTarget } from "../../system/target/on-target.ts";
import type { CommandSubject } from "../../measure/options.ts";
import { checkMixOptions, chooseBasis, DEFAULT_LOOPS, type MixOptions } from "./options.ts";
import { mixOfProfile, mixRunOf, recordingOptions } from "./of-profile.ts";
import { readSubject, type Subject, namingOtherSubjects } from "./subject.ts";

export type { MixOptions };

/**
 * The instruction mix of a binary, a stored profile, a profiler's file or a model, each by its name,
 * or of a command given as an argument array. With `null`, the model is that of `from`. What it
 * records or imports is stored as a profile too. A command that fails is a result, with a warning.
 */
export async function mix(
  subject: string | CommandSubject | null,
  options: MixOptions = {},
): Promise<MixRun> {
  checkMixOptions(options);
  if (subject === null && options.from === undefined) {
    const fix = "Name a binary, a profile or a model, or put a command after --.";
    throw new InputError("bad-usage", "There is nothing to take the mix of.", fix);
  }
  return onTarget(options, (target, watched) => mixOn(target, subject, watched));
}

async function mixOn(
  target: Target,
  subject: string | CommandSubject | null,
  options: MixOptions,
): Promise<MixRun> {
  const isCommand = subject !== null && typeof subject !== "string";
  const named = isCommand
    ? ({ kind: "command", words: subject.command } as const)
    : subject === null || options.copyModel
      ? ({ kind: "model", name: subject } as const)
      : await readSubject(target, subject);
  if (options.from !== undefined && (named.kind !== "model" || "from" in named)) {
    const message = "--from gives the settings for a model, and this is no model.";
    throw new InputError("bad-usage", message, "Leave it out.");
  }
  const run = await mixOf(target, named, options).catch((error: unknown) => {
    throw namingOtherSubjects(error);
  });
  return named.kind === "mix" && run === named.run ? run : keepRun(run);
}

async function mixOf(
  target: Target,
  subject: Subject | { kind: "command"; words: readonly string[] },
  options: MixOptions,
): Promise<MixRun> {
  switch (subject.kind) {
    case "command":
      checkProfileOptions(options, "command");
      return (await import("./of-command.ts")).mixOfCommand(target, subject.words, options);
    case "binary":
      return ofBinary(target, subject.file, options);
    case "model":
      return ofModel(target, subject.name, { ...options, from: subject.from ?? options.from });
    case "file": {
      checkProfileOptions(options, "file");
      const run = await importProfile(target, subject.path, options);
      const mixed = await ofProfile(target, run, options);
      const warnings = mixed.profile ? await unlessStored(`Run ${run.id}`, saveRun(run)) : [];
      return { ...mixed, warnings: [...mixed.warnings, ...warnings] };
    }
    case "profile":
      checkProfileOptions(options, "stored");
      return ofProfile(target, subject.run, options);
    case "mix":
      return again(target, subject.run, options);
  }
}

async function ofBinary(target: Target, file: CodeFile, options: MixOptions): Promise<MixRun> {
  const fix = `To run it, put -- before it: llamatach mix -- ./${file.name}`;
  chooseBasis(options, { noun: "a file that is not run", possible: ["static"], fix });
  checkProfileOptions(options, "binary");
  const { loops = DEFAULT_LOOPS, signal } = options;
  const [{ hardware }, mixed] = await Promise.all([
    detectHardware(target, signal),
    staticMix(target, file.path, { ...options, loops }),
  ]);
  return mixRunOf({ subject: file.name, hardware }, mixed, options);
}

async function ofModel(target: Target, name: string | null, options: MixOptions): Promise<MixRun> {
  const fix =
    "Leave out --basis. For a static mix, name the engine's library, such as libggml-cpu.so.";
  const basis = chooseBasis(options, { noun: "a model", possible: ["sampled", "counted"], fix });
  checkProfileOptions(options, "model");
  const recording = await recordingOptions(target, basis, options);
  const { profileModel } = await import("../profile/index.ts");
  const run = await profileModel(target, name, recording);
  const kept = basis === "sampled" && run.profile ? await keepRun(run) : run;
  return mixOfProfile(target, kept, basis, options);
}

function ofProfile(target: Target, run: ProfileRun, options: MixOptions): Promise<MixRun> {
  const onlyCounted = !run.profile && run.counters.length > 0;
  const basis = chooseBasis(options, {
    noun: "a profile",
    possible: onlyCounted ? ["counted"] : ["sampled", "counted"],
    fix: "Leave out --basis.",
  });
  return mixOfProfile(
    target,
    options.phases ? withPhases(run, options.phases) : run,
    basis,
    options,
  );
}

/** A stored mix is shown as it is, or made anew from its profile if more is asked. */
async function again(target: Target, run: MixRun, options: MixOptions): Promise<MixRun> {
  chooseBasis(options, { noun: `run ${run.id}`, possible: [run.basis], fix: "Leave out --basis." });
  checkProfileOptions(options, "stored");
  const { functions = [], loops, phases, sveBits, sysroot } = options;
  if ([functions[0], loops, phases, sveBits, sysroot].every((one) => one === undefined)) return run;
  if (run.profile === null) {
    const message = `Run ${run.id} is ${run.basis}, and keeps no profile to look into again.`;
    throw new InputError("bad-usage", message, `Give these flags with ${run.subject} itself.`);
  }
  const anew = await ofProfile(target, await findProfile(run.profile), options);
  return { ...anew, tokensPerSecond: run.tokensPerSecond };
}
