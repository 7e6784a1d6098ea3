/** One mix on one screen. */
import { percent } from "../../../system/wording.ts";
import { entriesOf } from "../analysis/classes.ts";
import type { Mix } from "../analysis/mix.ts";
import { type Block, fieldList } from "../../../report/document/document.ts";
import { briefLoop } from "./listing.ts";
import { functionTable } from "./sections.ts";
import { basisText, classLabel, verdictOf } from "./wording.ts";

const SHOWN = { classes: 6, smallestClass: 0.01, functions: 3, loopLines: 7 } as const;

/** `facts` are more rows to go under its basis. */
export function briefMix(mix: Mix, facts: Parameters<typeof fieldList>[0]): (Block | undefined)[] {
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
