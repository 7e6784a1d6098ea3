import { clip, printable } from "../layout.ts";
import { fittingStart, textWidth } from "../width.ts";

const NAMESPACE: RegExp = /^(?:\(anonymous namespace\)|\w+)::/;

/** Breaks after a comma if it can, else at a space, else inside a word. */
export function brokenLines(text: string, width: number): string[] {
  const lines: string[] = [];
  let rest = printable(text).replace(/\s+/g, " ").trim();
  do {
    const end = lineEnd(rest, width);
    lines.push(rest.slice(0, end));
    rest = rest.slice(end).trimStart();
  } while (rest);
  return lines;
}

function lineEnd(text: string, width: number): number {
  // A wide character overflows a column of 1, since it must go somewhere.
  const most = (fittingStart(text, width) || fittingStart(text, 2) || text).length;
  if (most === text.length) return most;
  const afterComma = text.lastIndexOf(", ", most - 1) + 1;
  if (textWidth(text.slice(0, afterComma)) > width / 3) return afterComma;
  const space = text.lastIndexOf(" ", most);
  return space > 0 ? space : most;
}

/** A function's name loses its outer namespaces before it loses its end. */
export function shortenedName(name: string, width: number): string {
  let rest = name;
  for (
    let outer;
    textWidth(rest) + Number(rest !== name) > width && (outer = NAMESPACE.exec(rest));
  ) {
    rest = rest.slice(outer[0].length);
  }
  return clip(rest === name ? name : `…${rest}`, width);
}
