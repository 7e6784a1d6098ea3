/** Disassembles chosen functions, and nothing of the rest of a file. */
import { KIB } from "../../../system/units.ts";

import { type Instruction, type Range, rangeAt } from "./instruction.ts";
import { disassemble, type Reading } from "./objdump.ts";

/** Reading through a gap this small costs less than starting objdump again. */
const BRIDGED_BYTES = 4 * KIB;
const SIDE_BY_SIDE = 4;

/** The instructions of each of `ranges`, which must not overlap. */
export async function readRanges(
  reading: Pick<Reading, "tool" | "file" | "bare" | "signal">,
  ranges: readonly Range[],
): Promise<Instruction[][]> {
  const filled = ranges.map(({ start, end }) => ({ start, end, code: [] as Instruction[] }));
  const sorted = filled.toSorted((a, b) => a.start - b.start);
  const queue: Range[] = [];
  for (const { start, end } of sorted) {
    const last = queue.at(-1);
    if (last && start - last.end <= BRIDGED_BYTES) last.end = end;
    else queue.push({ start, end });
  }
  const onInstruction = (instruction: Instruction): void => {
    rangeAt(sorted, instruction.address)?.code.push(instruction);
  };
  const work = async (): Promise<void> => {
    for (let range = queue.pop(); range; range = queue.pop()) {
      await disassemble({ ...reading, range, onInstruction });
    }
  };
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, work));
  return filled.map(({ code }) => code);
}
