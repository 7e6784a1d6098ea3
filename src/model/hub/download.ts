import { mkdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { LlamatachError, WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { formatBytes } from "../../system/units.ts";
import { fingerprint } from "../../system/store/cache.ts";
import { storeError } from "../../system/store/whole-file.ts";
import { waitForLock } from "../../system/store/lock.ts";
import { storePaths } from "../../system/store/paths.ts";
import type { Target } from "../../system/target/target.ts";
import type { Hub } from "./hub.ts";
import type { HubFile } from "./listing.ts";
import { partPath } from "./part-file.ts";
import { transferFile } from "./transfer.ts";
import { freeDiskBytes } from "../../system/target/free-space.ts";

const PROGRESS_EVERY_MS = 100;

/** Files that are of use only together, such as the shards of a model. */
export interface Download {
  repository: string;
  revision: string;
  files: readonly HubFile[];
  /** What progress events call it. */
  label: string;
  /** Where they go, if they are no model's. */
  folder?: string;
}

export function repositoryFolder(repository: string): string {
  return join(storePaths().models, "hub", repository.toLowerCase());
}

/** Named for the files' hashes, so that the pieces of two uploads never mix. */
export function downloadFolder({ repository, files, folder }: Download): string {
  return join(folder ?? repositoryFolder(repository), fingerprint(files.map(({ hash }) => hash)));
}

export function localPath(folder: string, file: Pick<HubFile, "path">): string {
  return join(folder, posix.basename(file.path));
}

/** A file gets its name only after its hash is checked, so the right size is proof enough. */
export async function missingFiles<File extends Pick<HubFile, "path" | "sizeBytes">>(
  folder: string,
  files: readonly File[],
  target: Target,
): Promise<File[]> {
  const found = await target
    .stat(files.map((file) => localPath(folder, file)))
    .catch((error: unknown) => {
      throw storeError(folder, error);
    });
  return files.filter((file, index) => found[index]?.sizeBytes !== file.sizeBytes);
}

export function fileUrl(
  hub: Hub,
  { repository, revision }: Pick<Download, "repository" | "revision">,
  file: HubFile,
): string {
  const path = file.path.split("/").map(encodeURIComponent).join("/");
  return file.url ?? `${hub.endpoint}/${repository}/resolve/${revision}/${path}`;
}

/** Brings whatever is missing into `downloadFolder(download)`. */
export async function downloadFiles(
  hub: Hub,
  download: Download,
  target: Target,
  observed: Observed,
): Promise<void> {
  const { repository, files, label } = download;
  const folder = downloadFolder(download);
  const waiting = `Waiting for another llamatach to download ${label}`;
  const lock = await waitForLock(target, `download-${fingerprint(folder)}`, waiting, observed);
  try {
    const missing = await missingFiles(folder, files, target);
    if (missing.length === 0) return;
    await mkdir(folder, { recursive: true });
    await checkSpace(folder, missing, download, target);

    const totalBytes = sizeOf(files);
    const report = throttledProgress(label, totalBytes, observed);
    let doneBytes = totalBytes - sizeOf(missing);
    report(doneBytes);
    for (const file of missing) {
      const url = fileUrl(hub, download, file);
      const path = localPath(folder, file);
      const onProgress = (bytes: number): void => report(doneBytes + bytes);
      await transferFile(hub, { repository, url, file, path, onProgress }, observed);
      doneBytes += file.sizeBytes;
    }
  } catch (error) {
    if (error instanceof LlamatachError || observed.signal?.aborted) throw error;
    throw storeError(folder, error);
  } finally {
    await lock.release();
  }
}

async function checkSpace(
  folder: string,
  missing: readonly HubFile[],
  { label, folder: own }: Download,
  target: Target,
): Promise<void> {
  const parts = await target.stat(missing.map((file) => partPath(localPath(folder, file))));
  const neededBytes = sizeOf(missing) - sizeOf(parts.filter((part) => part !== null));
  const freeBytes = await freeDiskBytes(target, folder);
  if (freeBytes === null || freeBytes >= neededBytes) return;
  throw new WorkError(
    "disk-full",
    `${label} needs ${formatBytes(neededBytes)}, and ${own ?? storePaths().models} has ${formatBytes(freeBytes)} free.`,
    `Free some space, ${own ? "" : "choose a smaller model, "}or set LLAMATACH_HOME to a folder on another disk.`,
  );
}

function throttledProgress(
  label: string,
  totalBytes: number,
  { onEvent }: Observed,
): (doneBytes: number) => void {
  let lastMs = Number.NEGATIVE_INFINITY;
  return (doneBytes) => {
    if (doneBytes < totalBytes && performance.now() - lastMs < PROGRESS_EVERY_MS) return;
    lastMs = performance.now();
    onEvent?.({ type: "transfer", label, doneBytes, totalBytes });
  };
}

function sizeOf(files: readonly { sizeBytes: number }[]): number {
  return files.reduce((sum, file) => sum + file.sizeBytes, 0);
}
