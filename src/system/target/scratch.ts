import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { localTarget } from "./local.ts";
import type { Target } from "./target.ts";

/** Gives `work` a temporary folder on the target, which goes when the work ends. */
export async function withScratch<T>(
  target: Target,
  work: (folder: string) => Promise<T>,
): Promise<T> {
  const scratch = await target.scratch();
  try {
    return await work(scratch.path);
  } finally {
    await scratch.release();
  }
}

/** Writes a file on the target, and makes its folder. */
export function writeOn(target: Target, path: string, content: string | Buffer): Promise<void> {
  return withScratch(localTarget, async (folder) => {
    await writeFile(join(folder, "file"), content);
    await target.copy(join(folder, "file"), path);
  });
}
