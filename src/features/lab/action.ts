/** What each of the lab's commands does with its flags. */
import { basename } from "node:path";
import { paragraph, type Section, section } from "../../report/document/document.ts";
import { terminalSections } from "../../report/document/terminal.ts";
import { printable, WIDTH } from "../../report/layout.ts";
import { InputError } from "../../system/errors.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { styleFor } from "../../terminal/io.ts";
import { Progress } from "../../terminal/progress.ts";
import { printResult, runCommand, withProgress } from "../../terminal/run-command.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import type { LabBuild } from "./results.ts";
import { type LabCompareOptions, labCompare, labWatch } from "./compare.ts";
import { labBuild, labCheck, labInit } from "./lab.ts";
import type { LabRun, Verdict } from "./kind.ts";
import { afterBuild, afterCheck, afterCompare, afterInit } from "./report/next-steps.ts";
import {
  buildAnswer,
  checkAnswer,
  compareAnswer,
  initAnswer,
  textAnswer,
  watchAnswer,
} from "./report/terminal.ts";
import { labRun } from "./run.ts";
import { RECIPE_FILE } from "./sources/recipe.ts";

export interface LabFlags extends Omit<LabCompareOptions, "timeoutSeconds" | "tokens"> {
  timeout?: number;
  prompt?: string;
  genTokens?: number;
  temp?: number;
  seed?: number;
  output?: string;
  watch?: boolean;
  json?: boolean;
}

export type Action<Argument> = (
  argument: Argument,
  flags: LabFlags,
  invocation: Invocation,
) => Promise<unknown>;

export const init: Action<string | undefined> = async (folder, flags, { io }) =>
  printResult(io, flags, await labInit(folder), { answer: initAnswer, next: afterInit });

export const build: Action<string[]> = (names, flags, invocation) =>
  runCommand<LabBuild>(invocation, flags, {
    work: (observed) => labBuild(names, { ...optionsOf(flags), ...observed }),
    failed: hasFault,
    answer: (built) => buildAnswer(built, flags.target),
    next: (built) => afterBuild(built, flags),
  });

export const check: Action<string[]> = async (names, flags, invocation) => {
  const { io } = invocation;
  const checked = await withProgress(io, (observed) =>
    labCheck(names, { ...optionsOf(flags), ...observed }),
  );
  if (hasFault(checked)) invocation.status = 1;
  await printResult(io, flags, checked, {
    answer: checkAnswer,
    next: () => afterCheck(checked, flags),
  });
};

export const run: Action<string> = async (name, flags, invocation) => {
  const { io } = invocation;
  let begun = false;
  const written = await withProgress(io, (observed, progress) => {
    const show = (text: string): void => {
      progress.close();
      io.stdout.write(printable(text));
      begun = true;
    };
    const { prompt, seed, temp, json } = flags;
    const own = { prompt, seed, temperature: temp, onText: json ? undefined : show };
    return labRun(name, { ...optionsOf(flags), ...observed, ...own });
  }).finally(() => begun && io.stdout.write("\n\n"));
  if (written.fault) invocation.status = 1;
  await printResult(io, flags, written, { answer: textAnswer });
};

export const compare: Action<string[]> = (names, flags, invocation) =>
  runCommand<LabRun>(invocation, flags, {
    report: {
      path: reportPath(flags),
      document: async () => (await import("./report/document.ts")).labDocument,
      sources: [],
    },
    work: (observed) => labCompare(names, { ...optionsOf(flags), ...observed }),
    failed: hasFault,
    answer: compareAnswer,
    next: (compared) => afterCompare(compared, flags),
  });

export const watch: Action<string[]> = async (names, flags, { io }) => {
  const write = await reportWriter(
    io,
    reportPath(flags),
    async () => (await import("./report/document.ts")).labDocument,
  );
  const [progress, style] = [new WatchProgress(io), styleFor(io.stdout, io)];
  const print = (answer: Section[]): void => {
    progress.clear();
    const rule = `── ${new Date().toTimeString().slice(0, 8)} `.padEnd(WIDTH, "─");
    io.stdout.write(`${style.dim(rule)}\n${terminalSections(answer, style)}\n`);
    progress.report({ type: "status", message: "Watching for a save. Ctrl-C ends it." });
  };
  let before: LabRun | null = null;
  await progress.during(() =>
    labWatch(names, {
      ...optionsOf(flags),
      signal: io.signal,
      onEvent: (event) => progress.report(event),
      onResult: async (compared) => {
        progress.clear();
        await write(compared);
        print(watchAnswer(compared, before));
        if (!hasFault(compared)) before = compared;
      },
      onError: ({ message, fix }) => print([section(null, [paragraph(`${message}\n${fix}`)])]),
    }),
  );
};

class WatchProgress extends Progress {
  /** Takes the redrawn line out of the way of a result. */
  clear(): void {
    this.screen.show([]);
  }
}

function optionsOf({ timeout, genTokens, ...same }: LabFlags): LabCompareOptions {
  return { ...same, timeoutSeconds: timeout, tokens: genTokens };
}

function hasFault({ variants }: { variants: Pick<Verdict, "fault">[] }): boolean {
  return variants.some(({ fault }) => fault);
}

function reportPath({ output }: LabFlags): string | undefined {
  if (basename(output ?? "") !== RECIPE_FILE) return output;
  const message = `Cannot write ${output}: the lab's variants are listed in it.`;
  throw new InputError("bad-output", message, "Name another file.");
}
