import type { Command } from "commander";
import { InputError } from "../../core/errors.ts";
import { addEmitFlag, type EmitFlags, printTune } from "../emit.ts";
import { addOutputFlags, examples } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { printJson, styleFor } from "../io.ts";

export function addReport(program: Command, { io }: Invocation): void {
  addOutputFlags(addEmitFlag(program.command("report")))
    .description("Show a stored run again, or write its winner for another program")
    .argument("[run]", "a run's id or file, or a model for its last tune", "last")
    .addHelpText(
      "after",
      examples([
        ["llamatach report", "the last tune"],
        [
          "llamatach report model.gguf --emit llama-swap",
          "that model's winner, for llama-swap's config",
        ],
      ]),
    )
    .action(async (name: string, flags: EmitFlags) => {
      const run = await (await import("../../api/report.ts")).report(name, { signal: io.signal });
      if (run.kind === "tune") return printTune(io, run, flags, flags.emit ? null : "stdout");
      if (flags.emit) {
        throw new InputError(
          "run-has-no-winner",
          `Run ${run.id} is not a tune.`,
          "Give --emit a run of `llamatach tune`.",
        );
      }
      if (flags.json) return printJson(io, run);
      const { renderBench, renderTextSpeeds } = await import("../../report/bench.ts");
      const style = styleFor(io.stdout, io);
      io.stdout.write(
        run.kind === "bench" ? renderBench(run, style) : renderTextSpeeds(run, style),
      );
    });
}
