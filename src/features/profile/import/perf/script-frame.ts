/** One frame of `perf script`. */
import type { Frame } from "../../data/profile.ts";
import { frameOf, KERNEL, libraryName, openingBracket } from "../names.ts";

export interface PerfFrame {
  frame: Frame;
  /** In hexadecimal. */
  address: string;
  /** `null` where perf printed none. */
  path: string | null;
}

/** What perf prints in place of the path. */
export const INLINED = "inlined";

//     7f10b9594ec5 std::function<int (int)>::operator()+0x1f (/opt/my app (x86)/lib.so (deleted))
export function parseFrame(line: string): PerfFrame | null {
  const [start, address] = /^\s*([\da-f]{1,16})(?:\s|$)/.exec(line) ?? [];
  if (start === undefined || address === undefined) return null;
  const rest = line.slice(start.length - 1).trimEnd();
  const open = pathStart(rest);
  const path = open < 0 ? null : withoutOffset(rest.slice(open + 1, -1));
  const symbol = open < 0 ? rest : rest.slice(0, open);
  const inKernel = address.length === 16 && address.startsWith("ffff") && path !== "[vsyscall]";
  const library = inKernel ? KERNEL : path && path !== INLINED ? libraryName(path) : null;
  const name = start.length >= line.length ? "" : withoutOffset(symbol.trim());
  return { frame: frameOf(name, library), address, path };
}

/** With `-F +srcline`, each frame has a second line: `  ggml.c:120` or `  libc.so.6[2724a]`. */
export function isSourceLine(line: string): boolean {
  return /^ {2}\S.*(?::\d+|\[[\da-f]+\])(?: \(inlined\))?\s*$/.test(line);
}

export function withoutOffset(text: string): string {
  const plus = text.lastIndexOf("+0x");
  return plus >= 0 && /^[\da-f]+$/i.test(text.slice(plus + 3)) ? text.slice(0, plus) : text;
}

function pathStart(text: string): number {
  if (!text.endsWith(")")) return -1;
  const matching = openingBracket(text);
  const apart = text[matching - 1] === " ";
  if (apart && (text[matching + 1] === "[" || text[matching + 1] === "/")) return matching;
  // A folder's name may hold a bracket that has no partner.
  const rooted = text.lastIndexOf(" (/");
  if (rooted >= 0) return rooted + 1;
  return apart ? matching : -1;
}
