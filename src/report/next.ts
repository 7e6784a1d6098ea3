/** How every result ends: the commands that may follow it. */
import { printable, type Style, WIDTH } from "./layout.ts";
import { commandLines, shellWords } from "./shell.ts";
import { type Shell, shellOf } from "./shell-names.ts";
import { textWidth } from "./width.ts";

export type Step = readonly [purpose: string, argv: readonly string[]];

/** A command is never cut or wrapped as prose, so that it can be copied. */
export function nextLines(
  steps: readonly Step[],
  style: Style,
  shell: Shell = shellOf(process.platform),
): string[] {
  if (steps.length === 0) return [];
  const width = Math.max(...steps.map(([purpose]) => purpose.length));
  const lines = steps.flatMap(([purpose, argv]) => {
    const label = `  ${purpose.padEnd(width)}  `;
    const line = printable(shellWords(argv, shell).join(" "));
    if (textWidth(label + line) <= WIDTH) return style.dim(label) + line;
    const below = commandLines(argv, shell, WIDTH - 2).map((part) => `  ${printable(part)}`);
    return [style.dim(label.trimEnd()), ...below];
  });
  return [style.dim("Next:"), ...lines];
}
