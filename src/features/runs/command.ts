import type { Command } from "commander";
import { counted } from "../../system/wording.ts";
import { addOutputFlags, examples } from "../../terminal/flags/flags.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { type Io, styleFor } from "../../terminal/io.ts";
import { printResult } from "../../terminal/run-command.ts";

interface RemoveFlags {
  all?: boolean;
  unfinished?: boolean;
  yes?: boolean;
  json?: boolean;
}

const SHOWN_IDS = 10;
const LISTING: [string, string][] = [["llamatach runs", "every stored run, newest first"]];
const REMOVING: [string, string][] = [
  ["llamatach runs remove 9f3a", "the run whose id ends so"],
  ["llamatach runs remove --unfinished", "those that were interrupted or failed"],
];

export function addRuns(program: Command, { io }: Invocation): void {
  const runs = program
    .command("runs")
    .description("List or remove stored runs")
    .addHelpText("after", examples([...LISTING, ...REMOVING]));
  addOutputFlags(runs.command("list", { isDefault: true }))
    .description("List them, which is what `runs` alone does")
    .addHelpText("after", examples(LISTING))
    .action((flags: { json?: boolean }) => list(io, flags));
  addOutputFlags(runs.command("remove"))
    .alias("rm")
    .description("Remove some for good")
    .argument("[run...]", "a run's id, or the start or the end of one")
    .option("--unfinished", "those that were interrupted or failed")
    .option("--all", "every one")
    .option("-y, --yes", "do not ask first")
    .addHelpText("after", examples(REMOVING))
    .action((names: string[], flags: RemoveFlags) => remove(io, names, flags));
}

async function list(io: Io, flags: { json?: boolean }): Promise<void> {
  const listed = await (await import("./runs.ts")).runs({ signal: io.signal });
  const { skippedLines } = await import("../../report/skipped.ts");
  const { runsSection } = await import("./report.ts");
  await printResult(io, flags, listed, { answer: () => [runsSection(listed)] });
  for (const line of skippedLines(listed.skipped, styleFor(io.stderr, io)))
    io.stderr.write(`${line}\n`);
}

async function remove(io: Io, names: string[], flags: RemoveFlags): Promise<void> {
  const { removeRuns } = await import("./remove.ts");
  const { paragraph, section } = await import("../../report/document/document.ts");
  const { ask } = await import("../../terminal/ask.ts");
  const some = (ids: readonly string[]): string =>
    ids.slice(0, SHOWN_IDS).join(", ") + (ids.length > SHOWN_IDS ? " and more" : "");
  const removal = await removeRuns(names, {
    all: flags.all,
    unfinished: flags.unfinished,
    signal: io.signal,
    confirm: async (ids) =>
      flags.yes ?? ask(io, `Remove ${counted(ids.length, "run")} for good (${some(ids)})?`),
  });
  const { removed } = removal;
  const text =
    removed.length > 0
      ? `Removed ${counted(removed.length, "run")}: ${some(removed)}.`
      : "Nothing was removed.";
  await printResult(io, flags, removal, { answer: () => [section(null, [paragraph(text)])] });
}
