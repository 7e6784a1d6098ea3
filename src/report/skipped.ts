/** The files that a listing could not read. */
import type { Problem } from "../runs/scan.ts";
import { type Style, wrap } from "./layout.ts";

/** A file's name may hold a line break, and a CI's log takes some lines for commands. */
export function problemLabel({ file, message }: Problem): string {
  return `${file}: ${message}`.replace(/\s+/g, " ");
}

export function skippedLines(skipped: readonly Problem[], style: Style): string[] {
  return skipped.flatMap((problem) => {
    const [first = "", ...rest] = wrap(problemLabel(problem), "Skipped ", "  ");
    return [first.replace("Skipped", style.warn("Skipped")), ...rest];
  });
}
