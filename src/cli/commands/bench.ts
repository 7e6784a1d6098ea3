import type { Command } from "commander";
import type { WorkloadOptions } from "../../tune/workload.ts";
import { addApplicationFlags, type DynoFlags, refuseApplications } from "../dyno.ts";
import {
  addMeasuringFlags,
  addSettingFlags,
  addWorkloadFlags,
  askedSettings,
  examples,
  type MeasuringFlags,
  MODEL_HELP,
  measuringOptions,
  type SettingFlags,
  workloadOptions,
} from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { printJson, styleFor } from "../io.ts";
import { whole } from "../values.ts";

type BenchFlags = MeasuringFlags & SettingFlags & WorkloadOptions & DynoFlags & { runs?: number };

export function addBench(program: Command, invocation: Invocation): void {
  const { io } = invocation;
  const command = addMeasuringFlags(program.command("bench"))
    .description("Measure one setting: prompt and generation speed, with intervals")
    .argument("[model]", `${MODEL_HELP} (default: that of --from)`)
    .option("-r, --runs <n>", "samples, each in a fresh process (default: 3)", whole);
  addApplicationFlags(addSettingFlags(addWorkloadFlags(command)))
    .addHelpText(
      "after",
      examples([
        ["llamatach bench model.gguf", "pp512 and tg128"],
        ["llamatach bench model.gguf --ngl 20 --ctk q8_0 --ctv q8_0 --runs 5", "your own settings"],
        [
          "llamatach bench --from last --depth 2048",
          "the last tune's winner, deeper in the context",
        ],
        ["llamatach bench model.gguf --engine old/bin --engine new/bin", "two builds, interleaved"],
      ]),
    )
    .action(async (model: string | undefined, flags: BenchFlags) => {
      refuseApplications(flags);
      const { bench } = await import("../../api/bench.ts");
      const { renderBench } = await import("../../report/bench.ts");
      const progress = new (await import("../progress.ts")).Progress(io);
      const run = await progress.during(() =>
        bench(model ?? null, {
          ...measuringOptions(flags),
          ...workloadOptions(flags),
          settings: askedSettings(flags),
          from: flags.from,
          runs: flags.runs,
          signal: io.signal,
          onEvent: (event) => progress.report(event),
        }),
      );
      if (run.results.some((result) => result.failure)) invocation.status = 1;
      if (flags.json) printJson(io, run);
      else io.stdout.write(renderBench(run, styleFor(io.stdout, io)));
    });
}
