import type { MixRun } from "../kind.ts";
import {
  type Block,
  type Document,
  fieldList,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { functionTable, mixSections } from "./sections.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { speed } from "../../../report/wording.ts";
import { percent } from "../../../system/wording.ts";
import { entriesOf } from "../instructions/classes.ts";
import type { Mix } from "../shares/shares.ts";
import { briefLoop } from "./listing.ts";
import { basisText, classLabel, verdictOf } from "./wording.ts";

export function mixDocument(run: MixRun): Document {
  return studyDocument(run, sectionsOf(run, 30));
}

/** What the command prints: one screen, until functions or a number of loops are asked for. */
export function mixAnswer(run: MixRun, allLoops: boolean): Section[] {
  const { only, warnings } = run;
  if (only.length === 0 && !allLoops)
    return [section(null, [...briefMix(run, factsOf(run)), warningList(warnings)])];
  const loops = run.loops.slice(0, allLoops ? Infinity : 1);
  return sectionsOf({ ...run, loops }, 10);
}

function sectionsOf(run: MixRun, functions: number): Section[] {
  const [first, ...rest] = mixSections(run, { functions, title: null });
  const warnings: Block = warningList(run.warnings);
  return [section(null, [...(first?.blocks ?? []), fieldList(factsOf(run)), warnings]), ...rest];
}

function factsOf({ hardware, only, tokensPerSecond }: MixRun): [string, string | undefined][] {
  const pace = tokensPerSecond ? `${speed(tokensPerSecond)} tokens/s, while it was recorded` : "";
  return [
    ["Target", hardware.system.target],
    ["Only", only.join(", ")],
    ["Speed", pace],
  ];
}

const SHOWN = { classes: 6, smallestClass: 0.01, functions: 3, loopLines: 7 } as const;

/** `facts` are more rows to go under its basis. */
function briefMix(mix: Mix, facts: Parameters<typeof fieldList>[0]): (Block | undefined)[] {
  const [loop] = mix.loops;
  return [
    { type: "lead", text: verdictOf(mix) },
    fieldList([["Mix", classesText(mix)], ["Basis", basisText(mix)], ...facts]),
    functionTable(mix, SHOWN.functions),
    loop && briefLoop(loop, SHOWN.loopLines),
  ];
}

/** The largest first, and the rest together. */
function classesText({ classes }: Mix): string {
  const all = entriesOf(classes).sort(([, a], [, b]) => b - a);
  const large = all.slice(0, SHOWN.classes).filter(([, share]) => share >= SHOWN.smallestClass);
  const shown = all.length - large.length > 1 ? large : all;
  const rest = all.slice(shown.length).reduce((sum, [, share]) => sum + share, 0);
  const parts = shown.map(([name, share]) => `${classLabel(name)} ${percent(share)}`);
  return [...parts, ...(rest > 0 ? [`the rest ${percent(rest)}`] : [])].join(", ");
}
