import { createHash, type Hash } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { writeAt } from "../../system/store/whole-file.ts";
import { renameFile } from "../../system/target/local-files.ts";
import { MIB } from "../../system/units.ts";
import type { HubFile } from "./listing.ts";

export function partPath(path: string): string {
  return `${path}.part`;
}

/** A download under way, hashed as it grows. It takes its real name only once its hash is right. */
export class PartFile {
  sizeBytes = 0;
  readonly #path: string;
  readonly #wanted: HubFile;
  readonly #handle: FileHandle;
  #hash: Hash;

  private constructor(path: string, wanted: HubFile, handle: FileHandle) {
    this.#path = path;
    this.#wanted = wanted;
    this.#handle = handle;
    this.#hash = startHash(wanted);
  }

  static async open(path: string, wanted: HubFile): Promise<PartFile> {
    // Windows cannot truncate a file that is open for appending.
    await (await open(partPath(path), "a")).close();
    return new PartFile(path, wanted, await open(partPath(path), "r+"));
  }

  /** Takes in what an earlier run left, yielding after each piece. */
  async *resume(): AsyncGenerator<void> {
    if ((await this.#handle.stat()).size > this.#wanted.sizeBytes) await this.restart();
    const buffer = Buffer.allocUnsafe(4 * MIB);
    for (;;) {
      const { bytesRead } = await this.#handle.read(buffer, 0, buffer.length, this.sizeBytes);
      if (bytesRead === 0) return;
      this.#took(buffer.subarray(0, bytesRead));
      yield;
    }
  }

  async append(bytes: Uint8Array): Promise<void> {
    await writeAt(this.#handle, bytes, this.sizeBytes);
    this.#took(bytes);
  }

  async restart(): Promise<void> {
    await this.#handle.truncate(0);
    this.sizeBytes = 0;
    this.#hash = startHash(this.#wanted);
  }

  /** Renames the file if its hash is right, and removes it if not. */
  async finish(): Promise<boolean> {
    const sound = this.#hash.digest("hex") === this.#wanted.hash;
    if (sound) await this.#handle.sync();
    await this.close();
    await (sound ? renameFile(partPath(this.#path), this.#path) : rm(partPath(this.#path)));
    return sound;
  }

  close(): Promise<void> {
    return this.#handle.close();
  }

  #took(bytes: Uint8Array): void {
    this.#hash.update(bytes);
    this.sizeBytes += bytes.length;
  }
}

function startHash({ hashKind, sizeBytes }: HubFile): Hash {
  return hashKind === "git"
    ? createHash("sha1").update(`blob ${sizeBytes}\0`)
    : createHash("sha256");
}
