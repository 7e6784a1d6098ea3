import { type Command, InvalidArgumentError } from "commander";
import type { Emitted } from "./emit/emit.ts";
import { EMIT_ALIASES, EMIT_FORMATS, type EmitFormat } from "./emit/formats.ts";
import { wrap } from "../../report/layout.ts";
import type { TuneRun } from "./record.ts";
import { type Io, printJson, shellFor } from "../../terminal/io.ts";
import { lowerCase } from "../../terminal/flags/values.ts";
import { page, sameMachine, step } from "../../terminal/next-steps.ts";
import { printResult } from "../../terminal/run-command.ts";
import type { Step } from "../../report/next.ts";

export interface EmitFlags {
  emit?: EmitFormat;
  json?: boolean;
}

export function addEmitFlag(command: Command): Command {
  return command.option(
    "--emit <format>",
    `print the winner for another program, as one of ${EMIT_FORMATS.join(", ")}`,
    (text) => {
      const name = lowerCase(text);
      const format = EMIT_FORMATS.find((one) => one === name || one === EMIT_ALIASES[name]);
      if (!format) throw new InvalidArgumentError(`Give one of ${EMIT_FORMATS.join(", ")}.`);
      return format;
    },
  );
}

/** With `--emit`, stdout holds the file alone, so that it can be redirected. */
export async function printTune(
  io: Io,
  run: TuneRun,
  flags: EmitFlags,
  summary: "stdout" | "stderr" | null,
): Promise<void> {
  const emitted = flags.emit && (await import("./emit/emit.ts")).emit(run, flags.emit);
  if (flags.json) return printJson(io, emitted ? { ...run, emitted } : run);
  if (summary) {
    await printResult(io, flags, run, {
      answer: async () => (await import("./report/answer.ts")).tuneAnswer(run, shellFor(io)),
      next: () => (emitted ? [] : afterTune(run)),
      to: io[summary],
    });
    if (emitted) io[summary].write("\n");
  }
  if (!emitted) return;
  io.stdout.write(emitted.text);
  if (!io.stdout.isTTY) warnOfOmitted(io, emitted);
}

export function warnOfOmitted(io: Io, emitted: Emitted): void {
  if (emitted.omitted.length === 0) return;
  const lines = [
    "Left out, since this format cannot express them:",
    ...emitted.omitted.flatMap((text) => wrap(text, "  ")),
  ];
  io.stderr.write(`${lines.join("\n")}\n`);
}

export function afterTune(run: TuneRun): Step[] {
  const from = ["--from", run.id, ...sameMachine(run.hardware)];
  return [
    run.command
      ? step("As a script", "report", run.id, "--emit", "script")
      : step("Measure it again", "bench", from),
    step("Why not faster", "doctor", from),
    page(run),
  ];
}
