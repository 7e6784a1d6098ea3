import { printable } from "../layout.ts";

/** Breaks after a comma if it can, else at a space, else inside a word. */
export function brokenLines(text: string, width: number): string[] {
  const line = printable(text).replace(/\s+/g, " ").trim();
  const [rest, third] = [width - 1, Math.floor(width / 3)];
  const piece = `\\S.{0,${rest}}$|\\S.{${third},${Math.max(third, rest)}}(?<=,)(?= )|\\S.{0,${rest}}(?= )|\\S{${width}}`;
  return line.match(new RegExp(piece, "gu")) ?? [""];
}
