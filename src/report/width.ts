/** The columns that text takes in a terminal, where a CJK character or an emoji takes two. */
import { createRequire } from "node:module";
import type stringWidth from "string-width";

/** ASCII, Latin letters, and the arrows, bars and marks that we print. Each takes one column. */
const NARROW = /^[\t\n\x20-\x7e\xa0-\xac\xae-\u02ff…←-↓\u2500-\u259f\ufffd]*$/;

/** No longer text is lined up with anything, and Node 20 segments text in quadratic time. */
const LONGEST_MEASURED = 2048;

// Loading string-width takes about 80 ms of CPU time, so it waits for text that needs it.
let measure: typeof stringWidth | undefined;
let segmenter: Intl.Segmenter | undefined;

export function textWidth(text: string): number {
  if (text.length > LONGEST_MEASURED || NARROW.test(text)) return text.length;
  measure ??= (createRequire(import.meta.url)("string-width") as { default: typeof stringWidth })
    .default;
  return measure(text);
}

export function widest(texts: readonly string[]): number {
  return texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);
}

export function padEnd(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - textWidth(text)));
}

export function padStart(text: string, width: number): string {
  return " ".repeat(Math.max(0, width - textWidth(text))) + text;
}

/** The longest start of the text that fits. It never splits a character, or parts it from its accent. */
export function fittingStart(text: string, width: number): string {
  if (NARROW.test(text.slice(0, width + 1))) return text.slice(0, width);
  const start = text.slice(0, LONGEST_MEASURED);
  let used = 0;
  for (const { segment, index } of (segmenter ??= new Intl.Segmenter()).segment(start)) {
    used += textWidth(segment);
    if (used > width) return text.slice(0, index);
  }
  return start;
}

/** Text that is too wide loses its end to an ellipsis. */
export function truncate(text: string, width: number): string {
  return textWidth(text) <= width ? text : `${fittingStart(text, Math.max(0, width - 1))}…`;
}
