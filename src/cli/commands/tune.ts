import { type Command, Option } from "commander";
import type { TuneOptions } from "../../api/tune.ts";
import {
  addMeasuringFlags,
  addWorkloadFlags,
  examples,
  type MeasuringFlags,
  MODEL_HELP,
  measuringOptions,
  workloadOptions,
} from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { printJson, styleFor } from "../io.ts";
import { lowerCase, seconds, whole } from "../values.ts";

interface TuneFlags
  extends MeasuringFlags,
    Pick<TuneOptions, "minKv" | "verify" | "fresh" | "ctx"> {
  thorough?: boolean;
  budget?: number;
  margin?: number;
}

export function addTune(program: Command, invocation: Invocation): void {
  const { io } = invocation;
  const command = program
    .command("tune")
    .description("Find the fastest settings for a model, and prove the gain")
    .argument("<model>", MODEL_HELP)
    .optionsGroup("Search:")
    .addOption(new Option("--quick", "about 10 settings (the default)").conflicts("thorough"))
    .option("--thorough", "about 25 settings, and more confirming runs")
    .option("--budget <time>", "cap the time, as 90s, 5m or 1h", seconds)
    .option(
      "--min-kv <type>",
      "smallest cache that may win: f16, q8_0 or q4_0 (default: q8_0)",
      lowerCase,
    )
    .option("--margin <MiB>", "memory to leave free on each GPU (default: 1024)", whole)
    .option(
      "--verify <how>",
      "load: start the winner at the full context; full: fill it too (default: load)",
      lowerCase,
    )
    .option("--fresh", "start again rather than resume");
  addMeasuringFlags(addWorkloadFlags(command))
    .addHelpText(
      "after",
      examples([
        ["llamatach tune demo", "try it on GPT-2"],
        [
          "llamatach tune model.gguf --ctx 32k --budget 10m",
          "for long prompts, within ten minutes",
        ],
        ["llamatach tune hf:ggml-org/gemma-3-1b-it-GGUF:Q4_K_M --thorough", "a model from the hub"],
        ["llamatach tune model.gguf --engine cuda/bin --engine vulkan/bin", "race two builds"],
      ]),
    )
    .action(async (model: string, flags: TuneFlags) => {
      const { tune } = await import("../../api/tune.ts");
      const { renderTune } = await import("../../report/tune.ts");
      const table = new (await import("../tune-progress.ts")).TrialTable(io);
      const run = await table.during(() =>
        tune(model, {
          ...measuringOptions(flags),
          ...workloadOptions(flags),
          mode: flags.thorough ? "thorough" : "quick",
          budgetSeconds: flags.budget,
          minKv: flags.minKv,
          marginMiB: flags.margin,
          verify: flags.verify,
          fresh: flags.fresh,
          signal: io.signal,
          onEvent: (event) => {
            if (event.type === "start") {
              invocation.afterInterrupt = `The trials so far are saved. The same command${flags.fresh ? ", without --fresh," : ""} resumes.`;
            }
            table.follow(event);
          },
        }),
      );
      if (flags.json) printJson(io, run);
      else io.stdout.write(renderTune(run, styleFor(io.stdout, io)));
    });
}
