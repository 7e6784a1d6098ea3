/** What each of the lab's commands does with its flags. */
import { basename } from "node:path";
import { type LabCompareOptions, labCompare, labWatch } from "./compare.ts";
import { labBuild, labCheck, labInit } from "./lab.ts";
import { labRun } from "./run.ts";
import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { RECIPE_FILE } from "./sources/recipe.ts";
import {
  renderBuild,
  renderCheck,
  renderInit,
  renderLab,
  renderTextEnd,
  renderWatched,
} from "./report/terminal.ts";
import type { View } from "./report/view.ts";
import { printable, wrap } from "../../report/layout.ts";
import type { Step } from "../../report/next.ts";
import type { LabRun } from "./record.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { type Io, printJson, styleFor } from "../../terminal/io.ts";
import { afterBuild, afterCheck, afterCompare, afterInit } from "./next-steps.ts";
import { printAnswer } from "../../terminal/next-steps.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import { Progress } from "../../terminal/progress.ts";

export interface LabFlags {
  target?: string;
  dir?: string;
  model?: string;
  arch?: string;
  kleidiai?: string;
  threads?: number;
  sveBits?: number;
  timeout?: number;
  prompt?: string;
  genTokens?: number;
  temp?: number;
  seed?: number;
  runs?: number;
  output?: string;
  watch?: boolean;
  json?: boolean;
}

export async function init(
  folder: string | undefined,
  flags: LabFlags,
  { io }: Invocation,
): Promise<void> {
  await answer(io, flags, await labInit(folder), renderInit, afterInit);
}

export async function build(
  names: string[],
  flags: LabFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  const built = await shown(io, (observed) =>
    labBuild(names, { ...optionsOf(flags), ...observed }),
  );
  if (built.variants.some(({ fault }) => fault)) invocation.status = 1;
  await answer(io, flags, built, renderBuild, afterBuild);
}

export async function check(
  names: string[],
  flags: LabFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  const checked = await shown(io, (observed) =>
    labCheck(names, { ...optionsOf(flags), ...observed }),
  );
  if (checked.variants.some(({ fault }) => fault)) invocation.status = 1;
  await answer(io, flags, checked, renderCheck, afterCheck);
}

export async function run(name: string, flags: LabFlags, invocation: Invocation): Promise<void> {
  const { io } = invocation;
  const { prompt, seed, temp } = flags;
  let begun = false;
  const written = await shown(io, (observed, progress) => {
    const show = (text: string): void => {
      progress.close();
      io.stdout.write(printable(text));
      begun = true;
    };
    const own = { prompt, seed, temperature: temp, onText: flags.json ? undefined : show };
    return labRun(name, { ...optionsOf(flags), ...observed, ...own });
  }).finally(() => begun && io.stdout.write("\n\n"));
  if (written.fault) invocation.status = 1;
  await answer(io, flags, written, renderTextEnd);
}

export async function compare(
  names: string[],
  flags: LabFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  const write = await fileWriter(io, flags);
  const compared = await shown(io, (observed) =>
    labCompare(names, { ...optionsOf(flags), ...observed }),
  );
  if (compared.variants.some(({ fault }) => fault)) invocation.status = 1;
  failIfUnstored(invocation, compared);
  await answer(io, flags, compared, renderLab, afterCompare);
  await write(compared);
}

export async function watch(names: string[], flags: LabFlags, { io }: Invocation): Promise<void> {
  const write = await fileWriter(io, flags);
  const view = viewOf(io, flags);
  let before: LabRun | null = null;
  await shown(io, (observed, progress) => {
    const print = (text: string): void => {
      progress.clear();
      io.stdout.write(
        `${view.style.dim(`── ${new Date().toTimeString().slice(0, 8)} `.padEnd(80, "─"))}\n${text}\n`,
      );
      progress.report({ type: "status", message: "Watching for a save. Ctrl-C ends it." });
    };
    return labWatch(names, {
      ...optionsOf(flags),
      ...observed,
      onResult: async (compared) => {
        progress.clear();
        await write(compared);
        print(renderWatched(compared, before, view));
        if (compared.variants.every(({ correct }) => correct)) before = compared;
      },
      onError: ({ message, fix }) =>
        print(`${[message, fix].flatMap((text) => wrap(text)).join("\n")}\n`),
    });
  });
}

function optionsOf(flags: LabFlags): LabCompareOptions {
  const { dir, model, arch, kleidiai, threads, sveBits, timeout, genTokens, runs } = flags;
  return {
    target: flags.target,
    dir,
    model,
    arch,
    kleidiai,
    threads,
    sveBits,
    timeoutSeconds: timeout,
    tokens: genTokens,
    runs,
  };
}

function shown<T>(
  io: Io,
  work: (observed: Observed, progress: LabProgress) => Promise<T>,
): Promise<T> {
  const progress = new LabProgress(io);
  return progress.during(() =>
    work({ signal: io.signal, onEvent: (event) => progress.report(event) }, progress),
  );
}

class LabProgress extends Progress {
  /** Takes the redrawn line out of the way of a result. */
  clear(): void {
    this.screen.show([]);
  }
}

async function answer<T extends object>(
  io: Io,
  flags: LabFlags,
  result: T,
  render: (result: T, view: View) => string,
  next?: (result: T, view: View, flags: LabFlags) => Step[],
): Promise<void> {
  const view = viewOf(io, flags);
  if (flags.json) printJson(io, result);
  else await printAnswer(io, render(result, view), next?.(result, view, flags) ?? []);
}

function viewOf(io: Io, { target }: LabFlags): View {
  return { style: styleFor(io.stdout, io), here: process.cwd(), target: target ?? null };
}

function fileWriter(io: Io, { output }: LabFlags): ReturnType<typeof reportWriter> {
  if (basename(output ?? "") !== RECIPE_FILE) return reportWriter(io, output);
  const message = `Cannot write ${output}: the lab's variants are listed in it.`;
  throw new InputError("bad-output", message, "Name another file.");
}
