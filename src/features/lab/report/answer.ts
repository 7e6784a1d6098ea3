/** A comparison's answer, the same in the terminal and on a page. */
import { SCALAR } from "../sources/recipe.ts";
import { fastestFirst, type LabRun, type VariantResult } from "../kind.ts";
import { comparePairs } from "../../../measure/stats/comparison.ts";
import { type Block, lead, warningList } from "../../../report/document/document.ts";
import { speed, times } from "../../../report/wording.ts";
import { faultBlocks, leftOutNote } from "./faults.ts";
import { countTable, hotspotBlocks, speedNote, speedTable } from "./tables.ts";

export function leadOf(run: LabRun): Block | null {
  const { variants, emulated } = run;
  const right = variants.filter(({ correct }) => correct).length;
  const count = `${right} of ${variants.length} variants ${right === 1 ? "is" : "are"} right`;
  if (emulated) return lead(`${count} in qemu, which counts instructions and cannot give a speed.`);
  return lead([right < variants.length && `${count}.`, fastestText(run)].filter(Boolean).join(" "));
}

export function answerBlocks(run: LabRun): (Block | null)[] {
  return [
    ...(run.emulated ? [countTable(run)] : [speedTable(run), speedNote(run)]),
    ...faultBlocks(run.variants),
    ...hotspotBlocks(run),
    leftOutNote(run.leftOut),
    warningList(run.warnings),
  ];
}

function fastestText(run: LabRun): string | null {
  const [best, ...rest] = fastestFirst(run);
  if (!best) return null;
  const gain =
    best.speedUp && best.name !== SCALAR ? `, ${times(best.speedUp.ratio)} the scalar variant` : "";
  const figures = `${speed(best.tokensPerSecond)} tokens/s${gain}`;
  if (rest.length === 0) return `${best.name} writes ${figures}.`;
  const timesOf = (one: VariantResult): number[] =>
    one.speed?.samples.map((sample) => 1 / sample) ?? [];
  const beaten = (other: number[], first: number[] = timesOf(best)): boolean =>
    first.length > 0 &&
    other.length === first.length &&
    comparePairs(other, first).verdict === "faster";
  const close = rest.filter((other) => !beaten(timesOf(other)));
  if (close.length === 0) return `${best.name} is the fastest: ${figures}.`;
  const names = close.map(({ name }) => name).join(" or ");
  return `${best.name} leads with ${figures}, but is not proven faster than ${names}.`;
}
