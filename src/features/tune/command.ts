import { type Command, Option } from "commander";
import type { TuneOptions, TuneProgress, TuneSubject } from "./options.ts";
import { DEFAULT_MAX_KLD } from "../../measure/quality/divergence.ts";
import { InputError } from "../../system/errors.ts";
import {
  addApplicationFlags,
  type DynoFlags,
  presetWeight,
  refuseApplications,
} from "../../terminal/flags/dyno.ts";
import { type EmitFlags, printTune } from "./print.ts";
import {
  addEngineFlags,
  addFileFlag,
  addHashFlag,
  addModeFlags,
  addOutputFlags,
  addRpcFlag,
  addTimeoutFlag,
  examples,
  type FileFlag,
  type MeasuringFlags,
  MODEL_HELP,
  measuringOptions,
} from "../../terminal/flags/flags.ts";
import { failIfUnstored, type Invocation } from "../../terminal/invocation.ts";
import { addMaxKldFlag, type MaxKldFlag } from "../../terminal/flags/quality.ts";
import { pin } from "../../terminal/flags/settings.ts";
import {
  addLoadFlags,
  addWorkloadFlags,
  type LoadFlags,
  loadOptions,
  workloadOptions,
} from "../../terminal/flags/request.ts";
import { decimal, lowerCase, oneOf, seconds, whole } from "../../terminal/flags/values.ts";
import { printResult } from "../../terminal/run-command.ts";
import { reportWriter } from "../../terminal/run-file.ts";
import { EMIT_ALIASES, EMIT_FORMATS } from "./emit/formats.ts";

interface TuneFlags
  extends MeasuringFlags,
    MaxKldFlag,
    EmitFlags,
    LoadFlags,
    DynoFlags,
    FileFlag,
    Pick<TuneOptions, "minKv" | "verify" | "fresh" | "ctx" | "workload" | "promptFile" | "hash"> {
  fromConfig?: string;
  thorough?: boolean;
  budget?: number;
  margin?: number;
  pin?: TuneOptions["pins"];
  draft?: string[];
  dryRun?: boolean;
  ppWeight?: number;
  tgWeight?: number;
  /** The prompt's weight in that preset. */
  optimize?: number;
  jsonOut?: string;
  quiet?: boolean;
}

export function addTune(program: Command, invocation: Invocation): void {
  const command = program
    .command("tune")
    .alias("optimize")
    .usage(
      "[options] <model>\n       llamatach tune [options] -- <llama-server command...>\n       llamatach tune [options] --from-config <file> [name]",
    )
    .description("Find the fastest settings for a model, and prove the gain")
    .argument("[model]", MODEL_HELP)
    .option(
      "--from-config <file>",
      "beat the server in a llama-swap config, preset, systemd unit or script, and show a diff of it",
    );
  addModeFlags(command.optionsGroup("Search:"))
    .option("--budget <time>", "cap the time, as 90s, 5m or 1h", seconds)
    .addOption(
      new Option(
        "--dry-run",
        "load once, then show the loads, trials and time to expect",
      ).conflicts(["emit", "output"]),
    )
    .option("--pin <name=value>", "fix a setting, as threads=8; may be repeated", pin)
    .option(
      "--draft <model>",
      "offer a drafter, beside those found; may be repeated",
      (name: string, earlier: string[] | undefined) => [...(earlier ?? []), name],
    )
    .option(
      "--min-kv <type>",
      "smallest cache that may win: f16, q8_0 or q4_0 (default: q8_0)",
      lowerCase,
    );
  addMaxKldFlag(command, "a smaller cache", DEFAULT_MAX_KLD.cache)
    .option("--margin <MiB>", "memory to leave free on each GPU (default: 1024)", whole)
    .option(
      "--verify <how>",
      "load: start the winner at the full context; full: fill it too (default: load)",
      lowerCase,
    )
    .option("--fresh", "start again rather than resume");
  addWorkloadFlags(command, "mixed for a chat model, else standard")
    .option(
      "--pp-weight <w>",
      "weigh the log of prompt speed, from 0 to 1, in place of timing a request",
      decimal,
    )
    .option("--tg-weight <w>", "the same for generation speed", decimal)
    .option(
      "--optimize <preset>",
      "those weights by name: balanced, generation, prompt or interactive",
      presetWeight,
    );
  addLoadFlags(command, "tune for this many users, who each wait for a reply");
  addTimeoutFlag(addRpcFlag(addEngineFlags(command, "several")));
  addHashFlag(addEmitFlag(addFileFlag(addApplicationFlags(command))))
    .option("--json-out <file>", "also write the run there, as JSON")
    .option("--quiet", "print no progress and no summary");
  addOutputFlags(command)
    .addHelpText(
      "after",
      examples([
        ["llamatach tune demo", "try it on a small chat model"],
        [
          "llamatach tune model.gguf --ctx 32k --workload agent --budget 10m",
          "for a coding agent, within ten minutes",
        ],
        [
          "llamatach tune -- llama-server -m model.gguf -c 8192 -ngl 20 --jinja",
          "beat the command that you run now",
        ],
        [
          "llamatach tune --from-config llama-swap.yaml coder",
          "the same, with a diff of that file",
        ],
        [
          "llamatach tune hf:ggml-org/gemma-3-1b-it-GGUF --emit script > serve.sh",
          "a model from the hub, as a script",
        ],
        ["llamatach tune model.gguf --users 4 --max-stall 1s", "for four users at once"],
        ["llamatach tune model.gguf --engine cuda/bin --engine vulkan/bin", "race two builds"],
      ]),
    )
    .action((model: string | undefined, flags: TuneFlags) =>
      runTune(model, flags, invocation, program.args),
    );
}

async function runTune(
  model: string | undefined,
  flags: TuneFlags,
  invocation: Invocation,
  words: readonly string[],
): Promise<void> {
  const { io, command } = invocation;
  const summary = flags.emit ? "stderr" : "stdout";
  refuseApplications(flags);
  const subject = await subjectOf(model, flags.fromConfig, command);
  const { planTune, tune } = await import("./tune.ts");
  const { withoutSecrets } = await import("../../runs/redact/stored.ts");
  const { checkReportFile, writeReportFile } = await import("../../terminal/report-file.ts");
  if (flags.jsonOut !== undefined)
    await checkReportFile(flags.jsonOut, flags.promptFile ?? flags.workload ?? null);
  const write = await reportWriter(
    io,
    flags.output,
    async () => (await import("./report/document.ts")).tuneDocument,
    [flags.promptFile, flags.workload],
  );
  const table = flags.quiet
    ? null
    : new (await import("./progress.ts")).TrialTable(io, io[summary]);
  const onEvent = (event: TuneProgress): void => {
    if (event.type === "start") {
      invocation.afterInterrupt = `The trials so far are saved. The same command${flags.fresh ? ", without --fresh," : ""} resumes.`;
    }
    table?.follow(event);
  };
  const options = { ...optionsOf(flags), signal: io.signal, onEvent };
  const work = (): ReturnType<typeof planTune | typeof tune> =>
    (flags.dryRun ? planTune : tune)(subject, options);
  const result = await (table ? table.during<Awaited<ReturnType<typeof work>>>(work) : work());
  if (result.kind === "tune") {
    failIfUnstored(invocation, result);
    // stderr is what people log.
    const shown = flags.emit ? withoutSecrets(result) : result;
    const typed = command ? [...words, "--", ...command] : words;
    await printTune(io, shown, flags, flags.quiet ? null : summary, typed);
    await write(withoutSecrets(result));
  } else {
    const { planAnswer } = await import("./report/plan.ts");
    await printResult(io, flags, result, { answer: planAnswer });
  }
  if (flags.jsonOut === undefined) return;
  const kept = result.kind === "plan" ? result : withoutSecrets(result);
  await writeReportFile(flags.jsonOut, `${JSON.stringify(kept, null, 2)}\n`);
}

/** With a config or a router's command, `model` is a name in that file. */
async function subjectOf(
  model: string | undefined,
  config: string | undefined,
  command: readonly string[] | null,
): Promise<TuneSubject> {
  if (config !== undefined && command)
    throw new InputError("bad-usage", "Both a config and a command were given.", "Leave one out.");
  if (config !== undefined) return { config, name: model };
  if (command) return { command, name: model };
  const { isConfigFile } = await import("../../engines/command/programs.ts");
  if (model !== undefined && isConfigFile(model)) {
    const fix = `To tune the server that it starts: llamatach tune --from-config ${model}`;
    throw new InputError("bad-usage", `${model} is a script or a config, not a model.`, fix);
  }
  if (model !== undefined) return model;
  const message = "No model was given.";
  const fix =
    "Give a model, as in `llamatach tune demo`, or else -- and a llama-server command with its own -m.";
  throw new InputError("bad-usage", message, fix);
}

function optionsOf(flags: TuneFlags): TuneOptions {
  const { minKv, maxKld, verify, fresh, hash, optimize } = flags;
  return {
    ...measuringOptions(flags),
    ...workloadOptions(flags),
    ...loadOptions(flags),
    minKv,
    maxKld,
    verify,
    fresh,
    hash,
    mode: flags.thorough ? "thorough" : "quick",
    budgetSeconds: flags.budget,
    marginMiB: flags.margin,
    pins: flags.pin,
    drafts: flags.draft,
    weights: optimize === undefined ? { pp: flags.ppWeight, tg: flags.tgWeight } : { pp: optimize },
  };
}

export function addEmitFlag(command: Command): Command {
  const help = `print the winner for another program, as one of ${EMIT_FORMATS.join(", ")}`;
  const format = oneOf(EMIT_FORMATS, (name) => EMIT_ALIASES[name] ?? name);
  return command.option("--emit <format>", help, format);
}
