import { printable } from "../layout.ts";

/** Breaks at spaces, and inside a word that is too long for a line. */
export function brokenLines(text: string, width: number): string[] {
  const line = printable(text).replace(/\s+/g, " ").trim();
  const pieces = line.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S{${width}}`, "gu"));
  return pieces ?? [""];
}
