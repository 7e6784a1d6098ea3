/** Terminal text in 80 columns. Whatever passes through here is stripped of control characters. */
import { padEnd, padStart, textWidth, truncate, widest } from "./width.ts";

export const WIDTH = 80;
const GAP = "  ";

export type Style = Record<"bold" | "dim" | "good" | "warn" | "bad", (text: string) => string>;

export function makeStyle(colour: boolean): Style {
  const paint =
    (on: number, off: number) =>
    (text: string): string =>
      colour ? `\x1b[${on}m${text}\x1b[${off}m` : text;
  return {
    bold: paint(1, 22),
    dim: paint(2, 22),
    good: paint(32, 39),
    warn: paint(33, 39),
    bad: paint(31, 39),
  };
}

/** A model's name or an engine's log may hold escape codes, which a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/\r(?=\n)/g, "").replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}

/** Wraps at spaces, keeping line breaks and indents. A word that is too long stays whole. */
export function wrap(
  text: string,
  first: string = "",
  rest: string = " ".repeat(textWidth(first)),
): string[] {
  const lines: string[] = [];
  for (const paragraph of printable(text).split("\n")) {
    const [, indent = "", body = ""] = /^( *)(.*)$/s.exec(paragraph) ?? [];
    const [head = "", ...words] = body.split(" ");
    let line = (lines.length === 0 ? first : rest) + indent + head;
    for (const word of words) {
      if (textWidth(line) + 1 + textWidth(word) <= WIDTH) line += ` ${word}`;
      else {
        lines.push(line);
        line = rest + indent + word;
      }
    }
    lines.push(line.trimEnd());
  }
  return lines;
}

export function clip(text: string, width: number): string {
  return truncate(printable(text).replace(/\s+/g, " "), width);
}

/** `align` has an `l` or an `r` for each column, or an `s` for an `l` that may be shortened to fit. */
export function table(rows: readonly (readonly string[])[], align: string): string[] {
  const cells = rows.map((row) => row.map((cell) => clip(cell, WIDTH)));
  const columns = cells.reduce((most, row) => Math.max(most, row.length), 0);
  const widths = Array.from({ length: columns }, (_, column) =>
    widest(cells.map((row) => row[column] ?? "")),
  );
  const total = widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length);
  for (let over = total - WIDTH; over > 0; over--) {
    const room = widths.map((width, column) => (align[column] === "s" ? width : 0));
    const most = Math.max(...room);
    if (most > 1) widths[room.indexOf(most)] = most - 1;
  }
  const fit = (cell: string, column: number): string => {
    const width = widths[column] ?? 0;
    return align[column] === "r" ? padStart(cell, width) : padEnd(truncate(cell, width), width);
  };
  return cells.map((row) => row.map(fit).join(GAP).trimEnd());
}

/** Blocks of lines with a blank line between them. */
export function page(blocks: readonly (readonly string[])[]): string {
  const filled = blocks.filter((lines) => lines.length > 0);
  return `${filled.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}
