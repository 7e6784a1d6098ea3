import { existsSync } from "node:fs";
import { extname } from "node:path";
import { type Command, Option } from "commander";
import { InputError } from "../../system/errors.ts";
import { formatNamed } from "../../report/formats.ts";
import { makeStyle, wrap } from "../../report/layout.ts";
import { RESULT_RENDERERS, type Renderer } from "./report/formats.ts";
import { RESULT_SORTS, type ResultSort } from "./choices.ts";
import type { Results } from "./tables.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type Io, printJson, styleFor } from "../../terminal/io.ts";
import { lowerCase, oneOf } from "../../terminal/flags/values.ts";
import { step, suggest } from "../../terminal/next-steps.ts";

interface ResultsFlags {
  dir?: string;
  format?: string;
  output?: string;
  sort?: ResultSort;
  check?: boolean;
  json?: boolean;
}

const FORMATS = Object.keys(RESULT_RENDERERS);
/** Where llama-dyno keeps what it could not submit. */
const DYNO_FOLDER = "dyno-results";

export function addResults(program: Command, invocation: Invocation): void {
  const { io } = invocation;
  const command = program
    .command("results")
    .alias("search")
    .description("Tabulate stored runs, or a folder of results")
    .argument("[gpu]", "words of the GPU's name, cpu, or all")
    .argument("[model]", "words of the model's name or quantisation")
    .option("-d, --dir <folder>", "read this folder, at any depth (default: stored runs)")
    .option(
      "--format <format>",
      `${FORMATS.join(", ")} (default: terminal)`,
      oneOf(FORMATS, canonical),
    )
    .addOption(
      new Option(
        "-o, --output <file>",
        "write it there, in the format of the file's extension",
      ).conflicts(["check", "json"]),
    )
    .addOption(
      new Option("--sort <column>", `${RESULT_SORTS.join(", ")} (default: tg)`)
        .argParser(oneOf(RESULT_SORTS))
        .conflicts("check"),
    )
    .option("--check", "exit 1 if a file in --dir, or here, is unfit to publish");
  addOutputFlags(command)
    .addHelpText(
      "after",
      examples([
        ["llamatach results", "your own runs"],
        ['llamatach results 4090 "qwen q4" --dir community', "one card and model, in a checkout"],
        ["llamatach results --dir . -o index.html", "a page that sorts and filters"],
        ["llamatach results --check", "in the CI of a results repository"],
      ]),
    )
    .action(async (gpu: string | undefined, model: string | undefined, flags: ResultsFlags) => {
      const { dir, sort, output } = flags;
      const format = formatOf(flags);
      if (flags.check) return check(invocation, dir ?? ".", format, gpu);
      if (output !== undefined) await checkOutput(output);
      const { results } = await import("./results.ts");
      const found = await results({ gpu, model, dir, sort, signal: io.signal });
      const render = await (RESULT_RENDERERS[format] as () => Promise<Renderer>)();
      const posted = !["terminal", "json"].includes(format);
      const shown = posted ? (await import("./redacted.ts")).redactedResults(found) : found;
      if (output === undefined) io.stdout.write(render(shown, styleFor(io.stdout, io)));
      else
        await (await import("../../terminal/report-file.ts")).writeReportFile(
          output,
          render(shown, makeStyle(false)),
        );
      await remark(io, found, { gpu, model, dir });
      if (output !== undefined) io.stderr.write(`${wrap(`Wrote ${output}`).join("\n")}\n`);
      else if (format === "terminal" && found.tables.length > 0) {
        const words = [gpu ?? [], model ?? [], dir === undefined ? [] : ["--dir", dir]].flat();
        await suggest(io, [step("As a page", "results", words, "-o", "results.html")]);
      }
    });
}

function formatOf({ format, json, output }: ResultsFlags): string {
  if (json && format && format !== "json")
    throw badUsage(`--json and --format ${format} disagree.`);
  const name =
    format ?? (json ? "json" : canonical(output === undefined ? "text" : extname(output).slice(1)));
  if (FORMATS.includes(name)) return name;
  const fix = `Add --format with one of ${FORMATS.join(", ")}.`;
  throw new InputError("bad-usage", `The name ${output} does not tell the format.`, fix);
}

async function checkOutput(path: string): Promise<void> {
  await (await import("../../terminal/report-file.ts")).checkReportFile(path, null);
  const { readRecord } = await import("../../runs/records.ts");
  if (await readRecord(path).catch(() => null))
    throw new InputError(
      "bad-output",
      `Cannot write ${path}: it holds a result.`,
      "Name another file.",
    );
}

async function check(
  invocation: Invocation,
  dir: string,
  format: string,
  filter: string | undefined,
): Promise<void> {
  const { io } = invocation;
  if (filter !== undefined) {
    const fix = "Leave out GPU and MODEL. A folder goes after --dir.";
    throw new InputError("bad-usage", "--check looks at every file.", fix);
  }
  if (!["json", "terminal"].includes(format)) throw badUsage(`--check prints no ${format}.`);
  const { checkResults } = await import("./results.ts");
  const { renderCheck } = await import("./report/terminal.ts");
  const checked = await checkResults(dir, { signal: io.signal });
  if (checked.problems.length > 0) invocation.status = 1;
  if (format === "json") printJson(io, checked);
  else io.stdout.write(renderCheck(checked, styleFor(io.stdout, io)));
}

/** On stderr, so that a table which is piped stays clean. */
async function remark(
  io: Io,
  { tables, files, skipped, warnings }: Results,
  { gpu, model, dir }: Record<"gpu" | "model" | "dir", string | undefined>,
): Promise<void> {
  const { skippedLines } = await import("./report/terminal.ts");
  const { warningLines } = await import("../../report/wording.ts");
  const style = styleFor(io.stderr, io);
  const hints = [
    gpu && !model && files > 0 && "The first word names a GPU. For a model: results all MODEL",
    dir === undefined &&
      !gpu &&
      files > 0 &&
      "Only tunes and benches of a model are results. `llamatach runs` lists every run.",
    dir === undefined && files === 0 && "Run `llamatach tune MODEL`, or give --dir a folder.",
    dir === undefined && existsSync(DYNO_FOLDER) && `For llama-dyno's, add --dir ${DYNO_FOLDER}`,
  ].flatMap((hint) => (hint && tables.length === 0 ? wrap(hint) : []));
  const lines = [...skippedLines(skipped, style), ...warningLines(warnings, style), ...hints];
  if (lines.length > 0) io.stderr.write(`${lines.join("\n")}\n`);
}

function canonical(text: string): string {
  return formatNamed(text) ?? lowerCase(text);
}

function badUsage(message: string): InputError {
  return new InputError("bad-usage", message, "Leave out --format.");
}
