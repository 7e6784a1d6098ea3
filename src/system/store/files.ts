import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { isOutOfSpace, causeOf, WorkError } from "../errors.ts";
import { writeWhole } from "./whole-file.ts";

/** Readers see the old file or the new one, never a part. */
export async function writeJsonAtomically(path: string, value: unknown): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeWhole(path, `${JSON.stringify(value, null, 2)}\n`);
  } catch (error) {
    throw storeError(path, error);
  }
}

/** Explains a failed write into llamatach's own folders. */
export function storeError(path: string, error: unknown): WorkError {
  const fix = isOutOfSpace(error)
    ? "Free some space, or set LLAMATACH_HOME to a folder on another disk."
    : "Set LLAMATACH_HOME to a folder that you can write to.";
  const message = `Cannot write ${path}: ${causeOf(error)}.`;
  return new WorkError("store-unwritable", message, fix, { cause: error });
}
