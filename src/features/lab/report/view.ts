/** The lab's paths, as seen from where the user stands. */
import { isAbsolute, join, relative } from "node:path";
import type { Style } from "../../../report/layout.ts";

export interface View {
  style: Style;
  /** The current folder. */
  here: string;
  /** What --target named. */
  target: string | null;
}

/** A word that a shell takes for a path, even as a program. */
export function shortPath(path: string, { here }: View): string {
  const short = relative(here, path);
  if (short.startsWith("..") || isAbsolute(short)) return path;
  return short.startsWith("-") ? `./${short}` : short || ".";
}

export function builtPath(
  { buildFolder }: { buildFolder: string },
  name: string,
  view: View,
): string {
  const path = join(buildFolder, name);
  return view.target ? path : shortPath(path, view);
}
