import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { LlamatachError, WorkError } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";

/** perf seeks in its file, so it cannot be handed these bytes through a pipe. */
export async function withScratchCopy<T>(
  target: Target,
  bytes: AsyncIterable<Buffer> | Iterable<Buffer>,
  use: (path: string) => Promise<T>,
): Promise<T> {
  const scratch = await target.scratch();
  try {
    const path = join(scratch.path, "perf.data");
    const child = target.spawn({ argv: ["/bin/sh", "-c", 'exec /bin/cat > "$0"', path] });
    child.stdout.resume();
    child.stderr.resume();
    const failure: unknown = await pipeline(bytes, child.stdin).catch((error: unknown) => error);
    const { code } = await child.exited;
    if (failure instanceof LlamatachError) throw failure;
    if (failure || code !== 0) {
      const message = `Cannot write a copy of the recording into ${scratch.path}.`;
      throw new WorkError("scratch-full", message, "Set TMPDIR to a folder with room for it.");
    }
    return await use(path);
  } finally {
    await scratch.release();
  }
}
