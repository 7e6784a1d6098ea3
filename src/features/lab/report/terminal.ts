/** What `lab compare` prints. */

import { grouped } from "../../../system/wording.ts";
import { USER } from "../variants/recipe.ts";
import type { VariantResult } from "../variants/result.ts";
import type { LabRun } from "../record.ts";
import { type Block, section } from "../../../report/document/document.ts";
import { terminalSections } from "../../../report/document/terminal.ts";
import { speed } from "../../../report/wording.ts";
import { answerBlocks, leadOf } from "./answer.ts";
import { faultBlocks } from "./faults.ts";
import type { View } from "./view.ts";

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
