import { resolve } from "node:path";
import { isComplete, listMicrobenchmarks, microbench } from "./microbench.ts";
import { InputError } from "../../system/errors.ts";
import { listAnswer, microbenchAnswer } from "./report/terminal.ts";
import { kernelFlamegraph } from "./report/profile.ts";
import type { MicrobenchRun } from "./record.ts";
import type { CommonFlags } from "../../terminal/flags/flags.ts";
import { type GateFlags, gateOptions } from "../../terminal/flags/gate.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { type NextSteps, page, sameEngines, step } from "../../terminal/next-steps.ts";
import { printResult } from "../../terminal/run-command.ts";
import { pictureName } from "../../terminal/picture-name.ts";
import { checkReportFile, saveReportFile } from "../../terminal/report-file.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import type { MicrobenchEvent } from "./rounds.ts";
import { formatDuration } from "../../system/units.ts";
import { Progress } from "../../terminal/progress.ts";
import { flagWords } from "../../system/wording.ts";

/** Redrawing takes CPU time from the kernels. */
const PAUSE_MS = 250;

export interface MicrobenchFlags extends CommonFlags, GateFlags {
  list?: boolean;
  model?: string;
  variants?: boolean;
  variant?: string[];
  runs?: number;
  threads?: number;
  timeout?: number;
  output?: string;
  profile?: boolean;
  flamegraph?: string;
}

export async function microbenchAction(
  filter: string | null,
  flags: MicrobenchFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  const progress = new MicrobenchProgress(io);
  const selection = {
    engines: flags.engine,
    model: flags.model,
    variants: flags.variant ?? flags.variants,
    timeoutSeconds: flags.timeout,
    target: flags.target,
    copyModel: flags.copyModel,
    signal: io.signal,
    onEvent: progress.follow.bind(progress),
  };
  if (flags.list) {
    const list = await progress.during(() => listMicrobenchmarks(filter, selection));
    return printResult(io, flags, list, { answer: listAnswer });
  }
  const { runs, threads, profile, output, baseline } = flags;
  const write = await reportWriter(
    io,
    output,
    async () => (await import("./report/document.ts")).microbenchDocument,
    [baseline, flags.model],
  );
  const picture = profile ? await pictureFile(flags) : null;
  const run = await progress.during(() =>
    microbench(filter, { ...selection, ...gateOptions(flags), runs, threads, profile }),
  );
  if (!isComplete(run) || run.gate?.failure || (profile && !run.profile)) invocation.status = 1;
  failIfUnstored(invocation, run);
  await printResult(io, flags, run, {
    answer: microbenchAnswer,
    next: () => nextSteps(run, flags),
  });
  if (picture !== null && run.profile) {
    await saveReportFile(io, picture, kernelFlamegraph(run, run.profile));
  }
  await write(run);
}

/** Refuses a bad one now, before the work. */
async function pictureFile({ flamegraph, output, baseline }: MicrobenchFlags): Promise<string> {
  const path = flamegraph ?? (await pictureName("flamegraph"));
  if (output !== undefined && resolve(output) === resolve(path)) {
    const fix = "Name a file of its own for each.";
    throw new InputError("bad-output", `${output} cannot take two results.`, fix);
  }
  await checkReportFile(path, baseline ?? null);
  return path;
}

function nextSteps(run: MicrobenchRun, flags: MicrobenchFlags): NextSteps {
  if (run.benchmarks.length === 0) return [];
  const { model, variant = [], variants, threads, target } = flags;
  const same = [
    ...(run.filter === null ? [] : [run.filter]),
    ...sameEngines(flags),
    ...flagWords({ "--model": model }),
    ...(variants ? ["--variants"] : variant.flatMap((name) => ["--variant", name])),
    ...flagWords({ "--threads": threads }),
  ];
  const gate = run.savedAs ? ["--baseline", run.savedAs, "--fail-on-regression"] : null;
  return [
    gate && step("After a change", "microbench", same, gate),
    run.profile &&
      step("Its instructions", "mix", run.profile.id, flagWords({ "--target": target })),
    step("Every time", "report", run.id),
    page(run),
  ];
}

/** A terminal shows the benchmark under way, and a log gets a line for each round. */
class MicrobenchProgress extends Progress {
  #shown = { round: 0, atMs: 0 };
  /** The first round checks the results too, so the pace is taken from the second on. */
  #start = { atMs: 0, done: 0 };

  follow(event: MicrobenchEvent): void {
    if (event.type !== "sample") return this.report(event);
    const { name, round, rounds, again, done } = event;
    const [now, isNew] = [performance.now(), round !== this.#shown.round];
    if (!isNew && (!this.screen.live || now - this.#shown.atMs < PAUSE_MS)) return;
    if (isNew && round <= 2) this.#start = { atMs: now, done };
    this.#shown = { round, atMs: now };
    const left = (((now - this.#start.atMs) / 1000) * (1 - done)) / (done - this.#start.done);
    const parts = [
      `${again ? "Measuring the slower ones again," : "Measuring"} run ${round} of at most ${rounds}`,
      round > 2 && `, about ${formatDuration(Math.ceil(left)).replace(".00", "")} left`,
      this.screen.live && `: ${name}`,
    ];
    this.say(parts.filter(Boolean).join(""));
  }
}
