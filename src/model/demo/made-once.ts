import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { LlamatachError, systemCode } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { storeError } from "../../system/store/whole-file.ts";
import { waitForLock } from "../../system/store/lock.ts";
import { storePaths } from "../../system/store/paths.ts";
import type { Target } from "../../system/target/target.ts";

/** Where a model that llamatach writes itself is kept. */
export function madePath(use: "demo" | "lab", name: string): string {
  return join(storePaths().models, use, name);
}

/** Makes the file unless it is there. `make` may leave `PATH*.tmp` files if it is killed. */
export async function madeOnce(
  path: string,
  target: Target,
  observed: Observed,
  make: (path: string) => Promise<void>,
): Promise<string> {
  const [folder, name] = [dirname(path), basename(path)];
  const exists = async (): Promise<boolean> => Boolean((await target.stat([path]))[0]?.sizeBytes);
  try {
    if (await exists()) return path;
    const waiting = `Waiting for another llamatach to prepare the ${basename(folder)} model`;
    const lock = await waitForLock(target, `${basename(folder)}-${name}`, waiting, observed);
    try {
      if (await exists()) return path;
      const [names] = await target.list([folder]);
      const abandoned = (names ?? []).filter((n) => n.startsWith(name) && n.endsWith(".tmp"));
      await Promise.all(abandoned.map((n) => rm(join(folder, n), { force: true })));
      await make(path);
      return path;
    } finally {
      await lock.release();
    }
  } catch (error) {
    if (error instanceof LlamatachError || observed.signal?.aborted) throw error;
    throw systemCode(error) ? storeError(path, error) : error;
  }
}
