import type { MixRun } from "../record.ts";
import {
  type Block,
  type Document,
  fieldList,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { briefMix } from "./brief.ts";
import { mixSections } from "./sections.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { speed } from "../../../report/wording.ts";

export function mixDocument(run: MixRun, _shell: Shell): Document {
  return studyDocument(run, sectionsOf(run, 30));
}

/** What the command prints: one screen, until functions or a number of loops are asked for. */
export function mixAnswer(run: MixRun, allLoops: boolean): Section[] {
  const { only, warnings } = run;
  if (only.length === 0 && !allLoops)
    return [section(null, [...briefMix(run, factsOf(run)), { type: "warnings", warnings }])];
  const loops = run.loops.slice(0, allLoops ? Infinity : 1);
  return sectionsOf({ ...run, loops }, 10);
}

function sectionsOf(run: MixRun, functions: number): Section[] {
  const [first, ...rest] = mixSections(run, { functions, title: null });
  const warnings: Block = { type: "warnings", warnings: run.warnings };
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
