import type { CodeFile } from "./code-file.ts";
import type { Instruction } from "./instruction.ts";
import { Tally } from "./tally.ts";

/** One function's part in a mix. */
export interface Routine {
  name: string;
  library: string;
  /** `null` for code that lies in no known file. */
  file: CodeFile | null;
  tally: Tally;
  /** Sorted by address. Empty where it was not kept. */
  code: Instruction[];
  /** One for each instruction. */
  weights: number[];
}

export function routineOf(
  name: string,
  file: CodeFile | null,
  code: Instruction[],
  weights: number[] = code.map(() => 1),
): Routine {
  const tally = new Tally();
  code.forEach(({ kind }, index) => tally.add(kind, weights[index] ?? 0));
  return { name, library: file?.name ?? "[unknown]", file, tally, code, weights };
}
