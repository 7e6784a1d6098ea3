import { clip, page, printable, type Style, table, WIDTH, wrap } from "../layout.ts";
import { padEnd, textWidth, truncate, widest } from "../width.ts";
import { warningLines } from "../wording.ts";
import { type Block, type Document, type Section, type Table, textSections } from "./document.ts";
import { brokenLines, shortenedName } from "./lines.ts";

const NARROWEST_COLUMN = 14;

export function terminalDocument(document: Document, style: Style): string {
  const heading = [document.title, document.subtitle].flatMap((text) => brokenLines(text, WIDTH));
  return page([heading.map(style.dim), ...sectionLines(document, style)]);
}

/** With no title above them, for a command's own answer. */
export function terminalSections(sections: Section[], style: Style): string {
  return page(sectionLines({ sections }, style));
}

function sectionLines(document: Pick<Document, "sections">, style: Style): string[][] {
  return textSections(document).flatMap(({ title, blocks }) => {
    const paragraphs = [title ? wrap(title.toUpperCase()).map(style.bold) : []];
    for (const [index, block] of blocks.entries()) {
      const above = index === 0 || block.attached ? (paragraphs.pop() ?? []) : [];
      paragraphs.push([...above, ...blockLines(block, style)]);
    }
    return paragraphs;
  });
}

function blockLines(block: Block, style: Style): string[] {
  switch (block.type) {
    case "lead":
      return wrap(block.text).map((line) => style.bold(painted(line, block.tone, style)));
    case "text":
      return wrap(block.text).map((line) => painted(line, block.tone, style));
    case "note":
      return wrap(block.text).map(style.dim);
    case "code":
      return block.lines.map((line) => {
        const change = line.startsWith("+") ? "good" : "bad";
        return painted(`  ${printable(line)}`, block.language === "diff" ? change : "plain", style);
      });
    case "warnings":
      return warningLines(block.warnings, style);
    case "fields": {
      const width = widest(block.rows.map(([label]) => label)) + 2;
      return block.rows.flatMap(([label, value]) => wrap(value, padEnd(printable(label), width)));
    }
    case "table":
      return tableLines(block, style);
    case "listing":
      return [
        ...(block.heading ? [style.dim(cut(block.heading))] : []),
        ...block.lines.map(({ text, tone }) => painted(cut(text), tone, style)),
      ];
    default:
      return [];
  }
}

function tableLines({ heading, align, rows }: Table, style: Style): string[] {
  const all = heading.some(Boolean) ? [{ cells: heading, tone: "heading" }, ...rows] : rows;
  const widths = fittedWidths(
    all.map(({ cells }) => cells),
    align,
  );
  const lines = all.flatMap(({ cells, tone }) => {
    const [name = "", ...rest] = cells;
    const alone = align[0] === "w" && textWidth(name) > (widths[0] ?? WIDTH);
    const broken = (alone ? ["", ...rest] : cells).map((cell, column) => {
      const width = widths[column] ?? WIDTH;
      return align[column] === "s" ? [shortenedName(cell, width)] : brokenLines(cell, width);
    });
    const height = Math.max(...broken.map(({ length }) => length));
    return Array.from({ length: height }, (_, line) => ({
      tone,
      above: alone && line === 0 ? [clip(name, WIDTH)] : [],
      cells: broken.map((pieces) => pieces[line] ?? ""),
    }));
  });
  const texts = table(
    lines.map(({ cells }) => cells),
    align,
  );
  return lines.flatMap(({ above, tone }, index) =>
    [...above, texts[index] ?? ""].map((text) => painted(text, tone, style)),
  );
}

function painted(line: string, tone: string | undefined, style: Style): string {
  const paints = { heading: style.dim, good: style.good, bad: style.bad, warn: style.warn };
  return (paints[tone as keyof typeof paints] ?? String)(line);
}

/** Unlike `clip`, it keeps runs of spaces. */
function cut(text: string): string {
  return truncate(printable(text).replace(/[\n\t]/g, " "), WIDTH);
}

/** Narrows the widest columns of text until the table fits. Numbers are never broken. */
function fittedWidths(rows: readonly string[][], align: string): number[] {
  const widths = Array.from(align, (_, column) =>
    Math.min(WIDTH, widest(rows.map((row) => row[column] ?? "")) || 1),
  );
  let excess = widths.reduce((sum, width) => sum + width + 2, -2) - WIDTH;
  for (; excess > 0; excess--) {
    const texts = widths.map((width, column) => (align[column] === "r" ? 0 : width));
    const most = Math.max(...texts);
    if (most <= NARROWEST_COLUMN) break;
    widths[texts.indexOf(most)] = most - 1;
  }
  return widths;
}
