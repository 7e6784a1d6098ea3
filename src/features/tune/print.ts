import type { Emitted } from "./emit/emit.ts";
import type { EmitFormat } from "./emit/formats.ts";
import type { TuneRun } from "./record.ts";
import { type Io, printJson, printNotice, shellFor } from "../../terminal/io.ts";
import { installStep, page, sameMachine, step } from "../../terminal/next-steps.ts";
import { printResult } from "../../terminal/run-command.ts";
import type { Step } from "../../report/next.ts";

export interface EmitFlags {
  emit?: EmitFormat;
  json?: boolean;
  engine?: string[];
}

/** With `--emit`, stdout holds the file alone, so that it can be redirected. */
export async function printTune(
  io: Io,
  run: TuneRun,
  flags: EmitFlags,
  summary: "stdout" | "stderr" | null,
  typed: readonly string[] = [],
): Promise<void> {
  const emitted = flags.emit && (await import("./emit/emit.ts")).emit(run, flags.emit);
  if (flags.json) return printJson(io, emitted ? { ...run, emitted } : run);
  if (summary) {
    const { withLargerBudget } = await import("./report/larger-budget.ts");
    await printResult(io, flags, run, {
      answer: async () => (await import("./report/answer.ts")).tuneAnswer(run, shellFor(io)),
      next: () =>
        emitted || run.source?.diff
          ? []
          : [...withLargerBudget(run, typed), ...afterTune(run, flags.engine)],
      to: io[summary],
    });
    if (run.source?.diff && !emitted) io[summary].write(`\n${run.source.diff}`);
    if (emitted) io[summary].write("\n");
  }
  if (!emitted) return;
  io.stdout.write(emitted.text);
  if (!io.stdout.isTTY) warnOfOmitted(io, emitted);
}

export function warnOfOmitted(io: Io, emitted: Emitted): void {
  if (emitted.omitted.length === 0) return;
  const list = emitted.omitted.map((text) => `\n  ${text}`).join("");
  printNotice(io, `Left out, since this format cannot express them:${list}`);
}

export function afterTune(run: TuneRun, named?: readonly string[]): Step[] {
  const file = (run.handover ?? run.switching?.stay.handover)?.find(
    (one) => one.text && one.file,
  )?.file;
  const from = ["--from", run.id, ...sameMachine(run.hardware)];
  return [
    ...installStep(run, named),
    ...(file ? [step("As a file", "report", run.id, "--emit", file.format)] : []),
    run.command
      ? step("As a script", "report", run.id, "--emit", "script")
      : step("Measure it again", "bench", from),
    // `doctor` starts the build itself, and has it generate for one user.
    ...(run.workload.task ||
    run.winner.engine.endsWith("#llama-server") ||
    run.winner.load?.rate ||
    (run.winner.load?.users ?? 1) > 1
      ? []
      : [step("Why not faster", "doctor", from)]),
    page(run),
  ];
}
