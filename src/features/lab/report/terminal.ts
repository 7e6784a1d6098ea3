/** What `lab compare` prints. */

import { counted, grouped } from "../../../system/wording.ts";
import { USER } from "../sources/recipe.ts";
import type { VariantResult } from "../variants/result.ts";
import type { LabRun } from "../record.ts";
import { type Block, section } from "../../../report/document/document.ts";
import { terminalSections } from "../../../report/document/terminal.ts";
import { speed } from "../../../report/wording.ts";
import { answerBlocks, leadOf } from "./answer.ts";
import { FAULT_WORDS, faultBlocks, leftOutNote } from "./faults.ts";
import { builtPath, shortPath, type View } from "./view.ts";
import { join } from "node:path";
import type { LabBuild, LabCheck, LabInit, LabText } from "../answers.ts";

export function renderLab(run: LabRun, { style }: View): string {
  return terminalSections([section(null, [leadOf(run), ...answerBlocks(run)])], style);
}

/** After a save. `before` is the last comparison in which all was right. */
export function renderWatched(run: LabRun, before: LabRun | null, { style }: View): string {
  const [now, then] = [run, before].map((one) => one?.variants.find(({ name }) => name === USER));
  if (now?.fault) return terminalSections([section(null, faultBlocks(run.variants))], style);
  const was = figureOf(then) && ` (before: ${figureOf(then)})`;
  const text = `${USER} is right${figureOf(now) && `: ${figureOf(now)}${was}`}.`;
  const lead: Block = now ? { type: "lead", text } : leadOf(run);
  return terminalSections([section(null, [lead, ...answerBlocks(run)])], style);
}

function figureOf(variant: VariantResult | undefined): string {
  if (variant?.tokensPerSecond) return `${speed(variant.tokensPerSecond)} tokens/s`;
  const count = variant?.instructionsPerToken;
  return count ? `${grouped(count)} instructions` : "";
}

/** What `lab init`, `build`, `check` and `run` print. */

export function renderInit(init: LabInit, view: View): string {
  const { folder, written, unchanged, kept } = init;
  const place = shortPath(folder, view) === "." ? "this folder" : shortPath(folder, view);
  const some = unchanged.length > 0 && written.length <= 5 ? `: ${written.join(", ")}` : "";
  const lead =
    written.length > 0
      ? `Wrote ${counted(written.length, "file")} to ${place}${some}.`
      : `Wrote nothing: ${place} has every file.`;
  return rendered(view, [
    { type: "lead", text: lead },
    kept.length > 0 && {
      type: "text",
      text: `Kept ${kept.join(", ")}, which ${kept.length > 1 ? "differ" : "differs"} from the original. To get an original back, remove the file and run this again.`,
    },
    { type: "text", text: `Your kernel is ${shortPath(join(folder, "matmul_user.c"), view)}.` },
  ]);
}

export function renderBuild(build: LabBuild, view: View): string {
  const { variants, compiler, weights } = build;
  const compiled = variants.filter(({ fault }) => !fault);
  return rendered(view, [
    {
      type: "lead",
      text: `${compiled.length} of ${counted(variants.length, "variant")} ready in ${builtPath(build, "", view)}${view.target ? ` on ${view.target}` : ""}.`,
    },
    {
      type: "table",
      heading: ["Variant", "Kernel", "What it is", "Build"],
      align: "llll",
      rows: variants.map(({ name, kernel, summary, fault, rebuilt }) => ({
        cells: [
          name,
          kernel,
          summary,
          fault ? FAULT_WORDS[fault.kind] : rebuilt ? "built" : "up to date",
        ],
        tone: fault ? "bad" : "plain",
      })),
    },
    ...faultBlocks(variants),
    leftOutNote(build.leftOut, Infinity),
    {
      type: "note",
      text: `Compiled by ${compiler}.${weights ? ` The binaries open ${weights}.` : ""}`,
    },
    { type: "warnings", warnings: build.warnings },
  ]);
}

export function renderCheck(check: LabCheck, view: View): string {
  const { variants, weights, threads, emulated } = check;
  const right = variants.filter(({ correct }) => correct);
  const all = right.length === variants.length;
  const lead =
    variants.length === 1
      ? all && `${right[0]?.name} is right.`
      : `${all ? "All" : `${right.length} of`} ${variants.length} variants ${right.length === 1 ? "is" : "are"} right.`;
  return rendered(view, [
    lead && { type: "lead", text: lead },
    variants.length > 1 && {
      type: "table",
      heading: ["Variant", "Kernel", "Check"],
      align: "lll",
      rows: variants.map(({ name, kernel, fault }) => ({
        cells: [name, kernel, fault ? FAULT_WORDS[fault.kind] : "right"],
        tone: fault ? "bad" : "plain",
      })),
    },
    ...faultBlocks(variants),
    leftOutNote(check.leftOut),
    right.length > 0 && {
      type: "note",
      text: `Checked${emulated ? " in qemu" : ""} on odd sizes, with and without a bias, between guard pages and on two threads at once; then by the logits of ${weights} on ${counted(threads, "thread")}.`,
    },
  ]);
}

/** What follows the text. */
export function renderTextEnd(written: LabText, view: View): string {
  const { name, tokens, tokensPerSecond, threads, weights, correct } = written;
  const what = `${name} wrote ${counted(tokens, "token")} with ${weights} on ${counted(threads, "thread")}`;
  const lead =
    tokensPerSecond === null
      ? `${what}, in qemu, so it has no speed.`
      : `${what}: ${speed(tokensPerSecond)} tokens/s.`;
  return rendered(view, [correct && { type: "lead", text: lead }, ...faultBlocks([written])]);
}

function rendered(
  { style }: View,
  blocks: readonly (Block | false | null | undefined | "")[],
): string {
  return terminalSections([section(null, blocks)], style);
}
