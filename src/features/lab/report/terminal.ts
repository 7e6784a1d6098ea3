/** What each of the lab's commands prints. */
import { join } from "node:path";
import {
  type Block,
  lead,
  note,
  paragraph,
  type Section,
  section,
  type Table,
  warningList,
} from "../../../report/document/document.ts";
import { speed } from "../../../report/wording.ts";
import { counted, grouped } from "../../../system/wording.ts";
import type { LabBuild, LabCheck, LabInit, LabText } from "../results.ts";
import type { LabRun, VariantResult, Verdict } from "../kind.ts";
import { USER } from "../sources/recipe.ts";
import { answerBlocks, leadOf } from "./answer.ts";
import { FAULT_WORDS, faultBlocks, leftOutNote } from "./faults.ts";
import { builtPath, shortPath } from "./next-steps.ts";

export function initAnswer({ folder, written, unchanged, kept }: LabInit): Section[] {
  const place = shortPath(folder) === "." ? "this folder" : shortPath(folder);
  const some = unchanged.length > 0 && written.length <= 5 ? `: ${written.join(", ")}` : "";
  const wrote =
    written.length > 0
      ? `Wrote ${counted(written.length, "file")} to ${place}${some}.`
      : `Wrote nothing: ${place} has every file.`;
  const edited = `Kept ${kept.join(", ")}, which ${kept.length > 1 ? "differ" : "differs"} from the original. To get an original back, remove the file and run this again.`;
  const yours = `Your kernel is ${shortPath(join(folder, "matmul_user.c"))}.`;
  return answerOf(lead(wrote), paragraph(kept.length > 0 && edited), paragraph(yours));
}

export function buildAnswer(build: LabBuild, target: string | undefined): Section[] {
  const { variants, compiler, weights } = build;
  const ready = variants.filter(({ fault }) => !fault).length;
  const place = `${builtPath(build, "", target)}${target ? ` on ${target}` : ""}`;
  return answerOf(
    lead(`${ready} of ${counted(variants.length, "variant")} ready in ${place}.`),
    {
      type: "table",
      heading: ["Variant", "Kernel", "What it is", "Build"],
      align: "llll",
      rows: variants.map((one) => row(one, [one.summary], one.rebuilt ? "built" : "up to date")),
    },
    ...faultBlocks(variants),
    leftOutNote(build.leftOut, Infinity),
    note(`Compiled by ${compiler}.${weights ? ` The binaries open ${weights}.` : ""}`),
    warningList(build.warnings),
  );
}

export function checkAnswer(check: LabCheck): Section[] {
  const { variants, weights, threads, emulated } = check;
  const right = variants.filter(({ correct }) => correct);
  const all = right.length === variants.length;
  const verdict =
    variants.length === 1
      ? all && `${right[0]?.name} is right.`
      : `${all ? "All" : `${right.length} of`} ${variants.length} variants ${right.length === 1 ? "is" : "are"} right.`;
  const rows = variants.length > 1 ? variants.map((one) => row(one, [], "right")) : [];
  const how = `Checked${emulated ? " in qemu" : ""} on odd sizes, with and without a bias, between guard pages and on two threads at once; then by the logits of ${weights} on ${counted(threads, "thread")}.`;
  return answerOf(
    lead(verdict),
    { type: "table", heading: ["Variant", "Kernel", "Check"], align: "lll", rows },
    ...faultBlocks(variants),
    leftOutNote(check.leftOut),
    note(right.length > 0 && how),
  );
}

/** What follows the text of `lab run`. */
export function textAnswer(written: LabText): Section[] {
  const { name, tokens, tokensPerSecond, threads, weights, correct } = written;
  const what = `${name} wrote ${counted(tokens, "token")} with ${weights} on ${counted(threads, "thread")}`;
  const summary =
    tokensPerSecond === null
      ? `${what}, in qemu, so it has no speed.`
      : `${what}: ${speed(tokensPerSecond)} tokens/s.`;
  return answerOf(lead(correct && summary), ...faultBlocks([written]));
}

export function compareAnswer(run: LabRun): Section[] {
  return answerOf(leadOf(run), ...answerBlocks(run));
}

/** After a save. `before` is the last comparison in which all was right. */
export function watchAnswer(run: LabRun, before: LabRun | null): Section[] {
  const [now, then] = [run, before].map((one) => one?.variants.find(({ name }) => name === USER));
  if (!now) return compareAnswer(run);
  if (now.fault) return answerOf(...faultBlocks(run.variants));
  const was = figureOf(then) && ` (before: ${figureOf(then)})`;
  const text = `${USER} is right${figureOf(now) && `: ${figureOf(now)}${was}`}.`;
  return answerOf(lead(text), ...answerBlocks(run));
}

function figureOf(variant: VariantResult | undefined): string {
  if (variant?.tokensPerSecond) return `${speed(variant.tokensPerSecond)} tokens/s`;
  const count = variant?.instructionsPerToken;
  return count ? `${grouped(count)} instructions` : "";
}

/** Its last cell is `state`, unless the variant has a fault. */
function row(
  { name, kernel, fault }: Pick<Verdict, "name" | "kernel" | "fault">,
  middle: string[],
  state: string,
): Table["rows"][number] {
  const cells = [name, kernel, ...middle, fault ? FAULT_WORDS[fault.kind] : state];
  return { cells, tone: fault ? "bad" : "plain" };
}

function answerOf(...blocks: (Block | null)[]): Section[] {
  return [section(null, blocks)];
}
