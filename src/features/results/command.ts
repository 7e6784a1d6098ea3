import { existsSync } from "node:fs";
import { extname } from "node:path";
import { type Command, Option } from "commander";
import { formatNamed } from "../../report/formats.ts";
import { makeStyle, type Style, wrap } from "../../report/layout.ts";
import { InputError } from "../../system/errors.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import { lowerCase, oneOf } from "../../terminal/flags/values.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type Io, printJson, printNotice, styleFor } from "../../terminal/io.ts";
import { step, suggest } from "../../terminal/next-steps.ts";
import { RESULT_SORTS, type ResultSort } from "./choices.ts";
import type { ResultsOptions } from "./results.ts";
import type { Results } from "./tables.ts";

interface ResultsFlags {
  dir?: string;
  format?: string;
  output?: string;
  sort?: ResultSort;
  check?: boolean;
  json?: boolean;
}

/** Each is loaded only when it is asked for. */
const RENDERERS = {
  terminal: async () => (await import("./report/terminal.ts")).renderResults,
  markdown: async () => (await import("./report/markdown.ts")).resultsMarkdown,
  csv: async () => (await import("./report/csv.ts")).resultsCsv,
  html: async () => (await import("./report/page.ts")).resultsPage,
  json: async () => (results) => `${JSON.stringify(results, null, 2)}\n`,
} satisfies Record<string, () => Promise<(results: Results, style: Style) => string>>;
type Format = keyof typeof RENDERERS;
const FORMATS = Object.keys(RENDERERS) as Format[];
/** Where llama-dyno keeps what it could not submit. */
const DYNO_FOLDER = "dyno-results";

export function addResults(program: Command, invocation: Invocation): void {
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
    .action((gpu: string | undefined, model: string | undefined, flags: ResultsFlags) =>
      flags.check ? check(invocation, gpu, flags) : tabulate(invocation.io, { gpu, model }, flags),
    );
}

async function tabulate(
  io: Io,
  { gpu, model }: ResultsOptions,
  flags: ResultsFlags,
): Promise<void> {
  const { dir, sort, output } = flags;
  const format = formatOf(flags);
  const write = output === undefined ? null : await writerOf(output);
  const { redactedResults, results } = await import("./results.ts");
  const found = await results({ gpu, model, dir, sort, signal: io.signal });
  const render = await RENDERERS[format]();
  const shown = format === "terminal" || format === "json" ? found : redactedResults(found);
  if (write) await write(render(shown, makeStyle(false)));
  else io.stdout.write(render(shown, styleFor(io.stdout, io)));
  await remark(io, found, { gpu, model, dir });
  if (write) printNotice(io, `Wrote ${output}`);
  else if (format === "terminal" && found.tables.length > 0) {
    const words = [gpu ?? [], model ?? [], dir === undefined ? [] : ["--dir", dir]].flat();
    await suggest(io, [step("As a page", "results", words, "-o", "results.html")]);
  }
}

function formatOf({ format, json, output }: ResultsFlags): Format {
  if (json && format && format !== "json")
    throw badUsage(`--json and --format ${format} disagree.`);
  const name =
    format ?? (json ? "json" : canonical(output === undefined ? "text" : extname(output).slice(1)));
  if (Object.hasOwn(RENDERERS, name)) return name as Format;
  const fix = `Add --format with one of ${FORMATS.join(", ")}.`;
  throw new InputError("bad-usage", `The name ${output} does not tell the format.`, fix);
}

/** Refuses a bad file before the work. */
async function writerOf(path: string): Promise<(text: string) => Promise<void>> {
  const { checkReportFile, writeReportFile } = await import("../../terminal/report-file.ts");
  const { readRecord } = await import("../../runs/read.ts");
  const { KINDS } = await import("../runs/kind.ts");
  await checkReportFile(path, null);
  if (await readRecord(path, KINDS).catch(() => null)) {
    const message = `Cannot write ${path}: it holds a result.`;
    throw new InputError("bad-output", message, "Name another file.");
  }
  return (text) => writeReportFile(path, text);
}

async function check(
  invocation: Invocation,
  filter: string | undefined,
  flags: ResultsFlags,
): Promise<void> {
  const { io } = invocation;
  const format = formatOf(flags);
  if (filter !== undefined) {
    const fix = "Leave out GPU and MODEL. A folder goes after --dir.";
    throw new InputError("bad-usage", "--check looks at every file.", fix);
  }
  if (!["json", "terminal"].includes(format)) throw badUsage(`--check prints no ${format}.`);
  const { checkResults } = await import("./check.ts");
  const { renderCheck } = await import("./report/terminal.ts");
  const checked = await checkResults(flags.dir ?? ".", { signal: io.signal });
  if (checked.problems.length > 0) invocation.status = 1;
  if (format === "json") printJson(io, checked);
  else io.stdout.write(renderCheck(checked, styleFor(io.stdout, io)));
}

/** On stderr, so that a table which is piped stays clean. */
async function remark(
  io: Io,
  { tables, files, skipped, warnings }: Results,
  { gpu, model, dir }: ResultsOptions,
): Promise<void> {
  const { skippedLines } = await import("../../report/skipped.ts");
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
