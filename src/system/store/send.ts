import { basename } from "node:path";
import { systemCode } from "../errors.ts";
import type { Observed } from "../events.ts";
import { localTarget } from "../target/local.ts";
import type { Target } from "../target/target.ts";
import { storeError } from "./whole-file.ts";

/** Copies a file into the target's store, unless it is there. `path` must hold the file's hash. */
export async function sendFile(
  localPath: string,
  target: Target,
  path: string,
  { signal, onEvent }: Observed,
): Promise<void> {
  const label = `Sending ${basename(localPath)}`;
  try {
    const [[here], [there]] = await Promise.all([
      localTarget.stat([localPath]),
      target.stat([path]),
    ]);
    const totalBytes = here?.sizeBytes ?? null;
    if (there?.sizeBytes === totalBytes) return;
    const report = (doneBytes: number): void =>
      onEvent?.({ type: "transfer", label, doneBytes, totalBytes });
    await target.copy(localPath, path, report, signal);
  } catch (error) {
    const where = `${path} on ${target.remote?.name}`;
    throw systemCode(error)?.startsWith("E") ? storeError(where, error) : error;
  }
}
