import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../../core/errors.ts";
import { wrap } from "../../report/layout.ts";
import { RESULT_RENDERERS } from "../../report/results/formats.ts";
import { RESULT_SORTS, type ResultSort } from "../../runs/results/choices.ts";
import type { Results } from "../../runs/results/tables.ts";
import { addOutputFlags, examples } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { type Io, printJson, styleFor } from "../io.ts";
import { lowerCase } from "../values.ts";

interface ResultsFlags {
  dir?: string;
  format?: string;
  sort?: ResultSort;
  check?: boolean;
  json?: boolean;
}

const FORMATS = [...Object.keys(RESULT_RENDERERS), "json"];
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
    .option("--format <name>", `${FORMATS.join(", ")} (default: terminal)`, formatName)
    .addOption(
      new Option("--sort <column>", `${RESULT_SORTS.join(", ")} (default: tg)`)
        .argParser(lowerCase)
        .conflicts("check"),
    )
    .option("--check", "exit 1 if a file in --dir, or here, is unfit to publish");
  addOutputFlags(command)
    .addHelpText(
      "after",
      examples([
        ["llamatach results", "your own runs"],
        ['llamatach results 4090 "qwen q4" --dir community', "one card and model, in a checkout"],
        ["llamatach results --dir . --format html > index.html", "a page that sorts and filters"],
        ["llamatach results --check", "in the CI of a results repository"],
      ]),
    )
    .action(async (gpu: string | undefined, model: string | undefined, flags: ResultsFlags) => {
      const { format = flags.json ? "json" : "terminal", dir, sort } = flags;
      if (flags.json && format !== "json")
        throw badUsage(`--json and --format ${format} disagree.`);
      if (flags.check) return check(invocation, dir ?? ".", format, gpu);
      const { results } = await import("../../api/results.ts");
      const found = await results({ gpu, model, dir, sort, signal: io.signal });
      const render = await RESULT_RENDERERS[format]?.();
      if (render) io.stdout.write(render(found, styleFor(io.stdout, io)));
      else printJson(io, found);
      await remark(io, found, { gpu, model, dir });
    });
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
  const { checkResults } = await import("../../api/results.ts");
  const { renderCheck } = await import("../../report/results/terminal.ts");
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
  const { skippedLines } = await import("../../report/results/terminal.ts");
  const { warningLines } = await import("../../report/wording.ts");
  const style = styleFor(io.stderr, io);
  const hints = [
    gpu && !model && files > 0 && "The first word names a GPU. For a model: results all MODEL",
    dir === undefined && files === 0 && "Run `llamatach tune MODEL`, or give --dir a folder.",
    dir === undefined && existsSync(DYNO_FOLDER) && `For llama-dyno's, add --dir ${DYNO_FOLDER}`,
  ].flatMap((hint) => (hint && tables.length === 0 ? wrap(hint) : []));
  const lines = [...skippedLines(skipped, style), ...warningLines(warnings, style), ...hints];
  if (lines.length > 0) io.stderr.write(`${lines.join("\n")}\n`);
}

function formatName(text: string): string {
  const name = lowerCase(text)
    .replace(/^md$/, "markdown")
    .replace(/^text$/, "terminal");
  if (FORMATS.includes(name)) return name;
  throw new InvalidArgumentError(`Give one of ${FORMATS.join(", ")}.`);
}

function badUsage(message: string): InputError {
  return new InputError("bad-usage", message, "Leave out --format.");
}
