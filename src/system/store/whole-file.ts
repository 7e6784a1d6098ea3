/** Files on this machine that are written whole or not at all. */
import { randomBytes } from "node:crypto";
import {
  type FileHandle,
  mkdir,
  open,
  realpath,
  rm,
  stat,
  writeFile,
  chmod,
} from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { renameFile } from "../target/local-files.ts";
import { forgetPath, watchPath } from "../target/watchdog.ts";
import { isOutOfSpace, causeOf, WorkError } from "../errors.ts";

export type Content = Iterable<string | Uint8Array> | AsyncIterable<Uint8Array>;

interface WriteOptions {
  signal?: AbortSignal | undefined;
  /** By default, that of the file that is replaced. */
  mode?: number;
}

/** Streams `content`, so that it need not fit in memory. */
export function writeWhole(
  path: string,
  content: string | Content,
  { signal, mode }: WriteOptions = {},
): Promise<void> {
  // One write() to a disk that fills up stores a part and reports no error. writeFile goes on.
  return fillWhole(path, (file) => writeFile(file, content, { signal }), mode);
}

/** `fill` writes to `PATH.*.tmp`, which then takes the name. No failure or kill leaves it behind. */
export async function fillWhole(
  path: string,
  fill: (file: FileHandle) => Promise<void>,
  mode?: number,
): Promise<void> {
  const final = await realpath(path).catch(() => resolve(path));
  const old = mode === undefined ? await stat(final).catch(() => null) : null;
  const temporary = `${final}.${randomBytes(4).toString("hex")}.tmp`;
  watchPath(temporary);
  try {
    const file = await open(temporary, "wx", old?.mode ?? mode);
    try {
      // Only root may give a file away, and some file systems know no owners.
      if (old) await Promise.allSettled([file.chown(old.uid, old.gid), file.chmod(old.mode)]);
      await fill(file);
      await file.sync();
    } finally {
      await file.close();
    }
    await renameFile(temporary, final);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  } finally {
    forgetPath(temporary);
  }
}

/** One write() may store only a part. */
export async function writeAt(
  file: FileHandle,
  bytes: Uint8Array,
  position: number,
): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

/** Readers see the old file or the new one, never a part. */
export async function writeJsonAtomically(
  path: string,
  value: unknown,
  mode?: number,
): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeWhole(
      path,
      `${JSON.stringify(value, null, 2)}\n`,
      mode === undefined ? {} : { mode },
    );
  } catch (error) {
    throw storeError(path, error);
  }
}

/** For its owner alone. The folder is closed too, with the files that were there before. */
export async function writePrivateJson(path: string, value: unknown): Promise<void> {
  await writeJsonAtomically(path, value, 0o600);
  // Some file systems know no modes.
  await chmod(dirname(path), 0o700).catch(() => {});
}

/** Explains a failed write into llamatach's own folders. */
export function storeError(path: string, error: unknown): WorkError {
  const fix = isOutOfSpace(error)
    ? "Free some space, or set LLAMATACH_HOME to a folder on another disk."
    : "Set LLAMATACH_HOME to a folder that you can write to.";
  const message = `Cannot write ${path}: ${causeOf(error)}.`;
  return new WorkError("store-unwritable", message, fix, { cause: error });
}
