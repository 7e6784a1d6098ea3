import { win32 } from "node:path";
import { fileStem } from "../../model/shard-names.ts";

/** The path may come from any system, and Windows's rules take both separators. */
export function modelName(path: string): string {
  return fileStem(win32.basename(path));
}
