/** What `mix` does once its flags are read. */
import { type MixOptions, mix } from "./mix.ts";
import { InputError } from "../../system/errors.ts";
import { terminalSections } from "../../report/document/terminal.ts";
import { mixAnswer } from "./report/document.ts";
import type { MixFlags } from "./command.ts";
import { measuringOptions } from "../../terminal/flags/flags.ts";
import { askedPhases } from "../../terminal/flags/recording.ts";
import { askedSettings } from "../../terminal/flags/settings.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { printJson, styleFor } from "../../terminal/io.ts";
import { type Absent, page, printAnswer, sameMachine, step } from "../../terminal/next-steps.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import { interruptible, passOutput } from "../../terminal/program-output.ts";
import { Progress } from "../../terminal/progress.ts";
import type { Step } from "../../report/next.ts";
import type { MixRun } from "./record.ts";

export async function mixAction(
  subject: string | undefined,
  flags: MixFlags,
  invocation: Invocation,
): Promise<void> {
  const { io, command } = invocation;
  if (command && subject !== undefined) {
    const message = `Both ${subject} and a command were given.`;
    throw new InputError("bad-usage", message, "Leave one out.");
  }
  const write = await reportWriter(io, flags.output, [subject, flags.from, command?.[0]]);
  const progress = new Progress(io);
  const passing = passOutput(flags.json ? io.stderr : io.stdout, io, progress);
  const run = await progress
    .during(() =>
      mix(command ? { command } : (subject ?? null), {
        ...optionsOf(flags),
        ...(command ? { ...interruptible(io.signal), input: io.stdin } : { signal: io.signal }),
        onEvent: (event) => progress.report(event),
        onOutput: passing.write,
      }),
    )
    .finally(passing.end);
  failIfUnstored(invocation, run);
  if (flags.json) printJson(io, run);
  else {
    const sections = mixAnswer(run, flags.loops !== undefined);
    const named = command ? ["--", "COMMAND"] : [subject ?? "FILE"];
    await printAnswer(
      io,
      terminalSections(sections, styleFor(io.stdout, io)),
      afterMix(run, named),
    );
  }
  await write(run);
  if (command && io.signal.aborted) invocation.status = io.signal.reason === "SIGINT" ? 130 : 0;
  else if (command && run.warnings.some(({ id }) => id === "command-failed")) invocation.status = 1;
}

function optionsOf(flags: MixFlags): MixOptions {
  const { basis, loops, from, prompt, promptTokens, ctx, callGraph, sveBits, sysroot } = flags;
  const alike = {
    basis,
    loops,
    from,
    prompt,
    promptTokens,
    ctx,
    callGraph,
    sveBits,
    sysroot,
  };
  return {
    ...measuringOptions(flags),
    ...alike,
    tokens: flags.genTokens,
    functions: flags.function,
    frequency: flags.freq,
    phases: askedPhases(flags),
    settings: askedSettings(flags),
  };
}

/** `subject` holds the words that named what was read or run. */
export function afterMix(run: MixRun, subject: readonly string[]): (Step | Absent)[] {
  const again = run.profile ? [run.id] : subject;
  // The largest function of a file says little, and a long name would not fit the line.
  const hottest = run.basis === "static" ? "" : (run.functions[0]?.name ?? "");
  const name = /^\w{1,21}$/.test(hottest) ? hottest : "NAME";
  return [
    run.only.length === 0 &&
      run.functions.length > 0 &&
      step("In full", "mix", "--function", name, sameMachine(run.hardware), again),
    page(run),
  ];
}
