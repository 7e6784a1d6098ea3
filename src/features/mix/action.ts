/** What `mix` does once its flags are read. */
import { mix } from "./mix.ts";
import { InputError } from "../../system/errors.ts";
import { mixAnswer } from "./report/document.ts";
import type { MixFlags } from "./command.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type NextSteps, page, sameMachine, step } from "../../terminal/next-steps.ts";
import { interruptible, passOutput, setProgramStatus, sharedOptions } from "../profile/index.ts";
import type { MixRun } from "./kind.ts";
import { runCommand } from "../../terminal/run-command.ts";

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
  const { basis, loops, sveBits, sysroot, function: functions } = flags;
  const options = { ...sharedOptions(flags), basis, loops, sveBits, sysroot, functions };
  const run = await runCommand<MixRun>(invocation, flags, {
    report: {
      path: flags.output,
      document: async () => (await import("./report/document.ts")).mixDocument,
      sources: [subject, flags.from, command?.[0]],
    },
    work: (observed, progress) => {
      const passing = passOutput(flags.json ? io.stderr : io.stdout, io, progress);
      return mix(command ? { command } : (subject ?? null), {
        ...options,
        ...observed,
        ...(command && { ...interruptible(io.signal), input: io.stdin }),
        onOutput: passing.write,
      }).finally(passing.end);
    },
    answer: (made) => mixAnswer(made, loops !== undefined),
    next: (made) => afterMix(made, command ? ["--", "COMMAND"] : [subject ?? "FILE"]),
  });
  if (command) setProgramStatus(invocation, run);
}

/** `subject` holds the words that named what was read or run. */
function afterMix(run: MixRun, subject: readonly string[]): NextSteps {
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
