/** What `profile` does once its flags are read. */
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type ProfileOptions, profile } from "./profile.ts";
import { InputError } from "../../system/errors.ts";
import type { Profile } from "./stacks/profile.ts";
import { wrap } from "../../report/layout.ts";
import type { ProfileFlags } from "./command.ts";
import { measuringOptions } from "../../terminal/flags/flags.ts";
import { askedPhases } from "../../terminal/flags/recording.ts";
import { askedSettings } from "../../terminal/flags/settings.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { type Io, printJson, styleFor } from "../../terminal/io.ts";
import { type Absent, page, printAnswer, sameMachine, step } from "../../terminal/next-steps.ts";
import { pictureName } from "../../terminal/picture-name.ts";
import { ProfileFiles } from "./output-files.ts";
import { interruptible, passOutput } from "../../terminal/program-output.ts";
import { Progress } from "../../terminal/progress.ts";
import type { Step } from "../../report/next.ts";
import type { ProfileRun } from "./record.ts";

export async function profileAction(
  model: string | undefined,
  flags: ProfileFlags,
  invocation: Invocation,
): Promise<void> {
  const { io, command } = invocation;
  if (command && model !== undefined) {
    const message = `Both a model, ${model}, and a command were given.`;
    throw new InputError("bad-usage", message, "Leave one out. A command names its own model.");
  }
  const files = new ProfileFiles(flags, io, await pictureName("flamegraph"));
  await files.check([flags.from ?? [], model ?? [], command?.slice(0, 1) ?? []].flat());
  const output = files.takesStdout ? io.stderr : io.stdout;
  const progress = new Progress(io);
  const passing = passOutput(flags.json ? io.stderr : output, io, progress);
  // These load while the samples are read.
  const answering = sleep(0).then(() =>
    Promise.all([import("./report/answer.ts"), import("./report/flamegraph.ts")]),
  );
  let whole: Profile | undefined;
  const run = await progress
    .during(() =>
      profile(command ? { command } : (model ?? null), {
        ...optionsOf(flags),
        ...(command ? interruptible(io.signal) : { signal: io.signal }),
        input: command || (flags.from === "-" && !io.stdin.isTTY) ? io.stdin : undefined,
        askPassword: passwordAsker(io, progress),
        onEvent: (event) => {
          passing.end();
          progress.report(event);
        },
        onOutput: passing.write,
        onScript: files.onScript,
        onProfile: (made) => (whole = made),
      }),
    )
    .finally(passing.end);

  invocation.afterInterrupt = `The profile is kept: llamatach profile --from ${run.id}`;
  failIfUnstored(invocation, run);
  // The answer is printed even if a file cannot be written.
  const writing = files.writeAll(run, whole);
  await writing.catch(() => {});
  if (flags.json) printJson(io, run);
  else {
    const [{ profileAnswer }] = await answering;
    const style = styleFor(output, io);
    const { hierarchy, inverted, top, by } = flags;
    const { written } = files;
    const answer = profileAnswer(run, { style, hierarchy, inverted, top, by, written });
    await printAnswer(io, answer, afterProfile(run, hierarchy === true), output);
  }
  const unwritten = await writing;
  if (unwritten.length > 0)
    io.stderr.write(
      `${wrap(`There are no stacks to write to ${unwritten.join(", ")}.`).join("\n")}\n`,
    );
  if (run.command && io.signal.aborted) invocation.status = io.signal.reason === "SIGINT" ? 130 : 0;
  else if (
    unwritten.length > 0 ||
    (command && run.warnings.some(({ id }) => id === "command-failed"))
  )
    invocation.status = 1;
}

function optionsOf(flags: ProfileFlags): ProfileOptions {
  return {
    ...measuringOptions(flags),
    from: flags.from,
    prompt: flags.prompt,
    promptTokens: flags.promptTokens,
    tokens: flags.genTokens,
    ctx: flags.ctx,
    seed: flags.seed,
    callGraph: flags.callGraph,
    root: flags.root,
    counters: flags.counters,
    heap: flags.heap,
    event: flags.event,
    settings: askedSettings(flags),
    temperature: flags.temp,
    frequency: flags.freq,
    phases: askedPhases(flags),
    keepAs: flags.perfData === undefined ? undefined : resolve(flags.perfData),
  };
}

function passwordAsker(io: Io, progress: Progress): ProfileOptions["askPassword"] {
  return async () => {
    if (!io.stdin.isTTY || !io.stderr.isTTY) {
      const fix = "Run it in a terminal, or as root, or leave out --root.";
      throw new InputError(
        "no-terminal",
        "sudo needs a password, and there is no terminal to ask on.",
        fix,
      );
    }
    progress.close();
    return (await import("./password.ts")).askPassword(
      io,
      "Your password, for sudo to run the recorder: ",
    );
  };
}

export function afterProfile(run: ProfileRun, hasTree: boolean): (Step | Absent)[] {
  const hasCallers = run.quality !== null && run.recorder?.callGraph !== "none";
  const hasAddresses = (run.profile?.binaries.length ?? 0) > 0;
  return [
    hasCallers && !hasTree && step("The call tree", "profile", "--from", run.id, "--hierarchy"),
    hasAddresses && step("Its instructions", "mix", run.id, sameMachine(run.hardware)),
    page(run),
  ];
}
