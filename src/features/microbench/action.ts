import { resolve } from "node:path";
import { isComplete, listMicrobenchmarks, microbench } from "./microbench.ts";
import { InputError } from "../../system/errors.ts";
import { wrap } from "../../report/layout.ts";
import { renderList, renderMicrobench } from "./report/answer.ts";
import { kernelFlamegraph } from "./report/profile.ts";
import type { MicrobenchRun } from "./record.ts";
import type { CommonFlags } from "../../terminal/flags/flags.ts";
import { type GateFlags, gateOptions } from "../../terminal/flags/gate.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { printJson, styleFor } from "../../terminal/io.ts";
import { printAnswer, sameEngines, step } from "../../terminal/next-steps.ts";
import { afterReport } from "../report/command.ts";
import { pictureName } from "../../terminal/picture-name.ts";
import { checkReportFile, writeReportFile } from "../../terminal/report-file.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import { MicrobenchProgress } from "./progress.ts";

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
  const [progress, style] = [new MicrobenchProgress(io), styleFor(io.stdout, io)];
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
    if (flags.json) printJson(io, list);
    else io.stdout.write(renderList(list, style));
    return;
  }
  const { runs, threads, profile, output, baseline } = flags;
  const write = await reportWriter(io, output, [baseline, flags.model]);
  const picture = profile ? await pictureFile(flags) : null;
  const run = await progress.during(() =>
    microbench(filter, { ...selection, ...gateOptions(flags), runs, threads, profile }),
  );
  if (!isComplete(run) || run.gate?.passed === false || (profile && !run.profile))
    invocation.status = 1;
  failIfUnstored(invocation, run);
  if (flags.json) printJson(io, run);
  else await printAnswer(io, renderMicrobench(run, style), nextSteps(run, flags));
  if (picture !== null && run.profile) {
    await writeReportFile(picture, kernelFlamegraph(run, run.profile));
    io.stderr.write(`${wrap(`Wrote ${picture}`).join("\n")}\n`);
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

function nextSteps(run: MicrobenchRun, flags: MicrobenchFlags): Parameters<typeof printAnswer>[2] {
  if (run.benchmarks.length === 0) return [];
  const { model, variant = [], variants, threads, target } = flags;
  const same = [
    ...(run.filter === null ? [] : [run.filter]),
    ...sameEngines(flags),
    ...(model === undefined ? [] : ["--model", model]),
    ...(variants ? ["--variants"] : variant.flatMap((name) => ["--variant", name])),
    ...(threads === undefined ? [] : ["--threads", String(threads)]),
  ];
  const gate = run.savedAs ? ["--baseline", run.savedAs, "--fail-on-regression"] : null;
  return [
    gate && step("After a change", "microbench", same, gate),
    run.profile &&
      step("Its instructions", "mix", run.profile.id, target ? ["--target", target] : []),
    step("Every time", "report", run.id),
    ...afterReport(run),
  ];
}
