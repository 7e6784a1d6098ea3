import { type Command, Option } from "commander";
import { InputError } from "../../system/errors.ts";
import { formatNamed, REPORT_FORMATS } from "../../report/formats.ts";
import { SHELL_NAMES, type Shell, shellNamed } from "../../report/shell-names.ts";
import type { AnyRun } from "../runs/kind.ts";
import type { EmitFlags } from "../tune/index.ts";
import { addEmitFlag } from "../tune/command.ts";
import {
  addFirstTuneFlags,
  addHashFlag,
  addOutputFlags,
  examples,
  RUN_HELP,
} from "../../terminal/flags/flags.ts";
import { choice } from "../../terminal/flags/values.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { printJson, shellFor, styleFor } from "../../terminal/io.ts";
import { type ReportRequest, type RequestFlags, reportRequest } from "./request.ts";
import { type NextSteps, page, step, suggest } from "../../terminal/next-steps.ts";

interface ReportFlags extends RequestFlags, EmitFlags {
  shell?: Shell;
  keepValues?: boolean;
  tune: boolean;
  hash: boolean;
  thorough?: boolean;
  engine?: string[];
}

const SHELLS: readonly string[] = Object.keys(SHELL_NAMES);

export function addReport(program: Command, invocation: Invocation): void {
  const format = new Option(
    "--format <format>",
    `${REPORT_FORMATS.join(", ")} (default: terminal)`,
  );
  const shell = new Option("--shell <shell>", `quote commands for one of ${SHELLS.join(", ")}`);
  const command = program
    .command("report")
    .description("Show a run in full, or write it as a page or a config file")
    .argument(
      "[run]",
      `a model; ${RUN_HELP}; or a file of llama-bench or llama-dyno (default: last)`,
    )
    .argument("[path]", "with --json, also write it to this file")
    .optionsGroup("Output:")
    .addOption(format.argParser(choice(REPORT_FORMATS, formatNamed)).conflicts("emit"))
    .option("-o, --output <file>", "write it there, in the format of the file's extension")
    .addOption(shell.argParser(choice(SHELLS, shellNamed)).conflicts("emit"))
    .option("--keep-values", "keep the free-form values of commands, once you have read them");
  addFirstTuneFlags(addHashFlag(addEmitFlag(command)))
    .optionsGroup("Options:")
    .option("--from-json <file>", "read this file, whatever the model");
  addOutputFlags(command)
    .addHelpText(
      "after",
      examples([
        ["llamatach report", "the last run"],
        ["llamatach report model.gguf --format markdown", "for a forum or an issue"],
        ["llamatach report model.gguf -o report.html", "one page with charts, which works offline"],
        ["llamatach report model.gguf --emit llama-swap", "the winner, for llama-swap's config"],
      ]),
    )
    .action((_run, _path, flags: ReportFlags) => runReport(command.args, flags, invocation));
}

async function runReport(
  words: readonly string[],
  flags: ReportFlags,
  invocation: Invocation,
): Promise<void> {
  const { io } = invocation;
  // With --emit, a file's name says nothing of the format.
  const request = reportRequest(words, flags.emit ? { ...flags, format: "json" } : flags);
  const { path, name, format } = request;
  const { checkReportFile, saveReportFile } = await import("../../terminal/report-file.ts");
  if (path !== null) await checkReportFile(path, name);
  const run = await findOrTune(request, flags, invocation);
  if (flags.emit) {
    if (run.kind !== "tune" || run.status !== "done") {
      const message = `Run ${run.id} is not a finished tune.`;
      throw new InputError("run-has-no-winner", message, "Give --emit a run of `llamatach tune`.");
    }
    const { emit, printTune, warnOfOmitted } = await import("../tune/index.ts");
    if (path === null) return printTune(io, run, flags, null);
    const emitted = emit(run, flags.emit);
    await saveReportFile(io, path, emitted.text);
    return flags.json ? printJson(io, { ...run, emitted }) : warnOfOmitted(io, emitted);
  }
  const { renderReport } = await import("./render.ts");
  const options = { shell: flags.shell ?? shellFor(io), keepValues: flags.keepValues };
  if (path === null) {
    io.stdout.write(renderReport(run, format, { ...options, style: styleFor(io.stdout, io) }));
    if (format === "terminal") await suggest(io, afterReport(run));
  } else {
    await saveReportFile(io, path, renderReport(run, format, options));
    if (flags.json) printJson(io, run);
  }
}

async function findOrTune(
  { name }: ReportRequest,
  { tune, hash, thorough, engine, emit, fromJson }: ReportFlags,
  invocation: Invocation,
): Promise<AnyRun> {
  const { io } = invocation;
  const { report } = await import("./report.ts");
  const table = new (await import("../tune/index.ts")).TrialTable(io);
  return table.during(() =>
    report(name, {
      tune: tune && fromJson === undefined,
      needsTune: emit !== undefined,
      hash: hash && !emit,
      mode: thorough ? "thorough" : "quick",
      engines: engine,
      signal: io.signal,
      onEvent(event) {
        if (event.type === "start")
          invocation.afterInterrupt = "The trials so far are saved. The same command resumes.";
        table.follow(event);
      },
    }),
  );
}

export function afterReport(run: AnyRun): NextSteps {
  if (run.kind === "imported") return [];
  const shareable = (run.kind === "tune" || run.kind === "bench") && run.status === "done";
  return [shareable && step("Share it", "submit", run.id, "--dry-run"), page(run)];
}
