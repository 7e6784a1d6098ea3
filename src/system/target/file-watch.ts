import { WorkError } from "../errors.ts";
import type { FileFacts, Target } from "./target.ts";

export type FileStamp = Pick<FileFacts, "sizeBytes" | "modifiedMs"> & { path: string };

/** Notices that a file was replaced or deleted, after which a measurement would be of something else. */
export class FileWatch {
  readonly #target: Target;
  readonly #known = new Map<string, FileStamp>();

  constructor(target: Target) {
    this.#target = target;
  }

  /** A path must be as it was when first seen, and a stamp as it says. Otherwise it rejects. */
  async check(files: readonly (string | FileStamp)[]): Promise<void> {
    const paths = files.map((file) =>
      this.#target.resolve(typeof file === "string" ? file : file.path),
    );
    const found = await this.#target.stat(paths);
    for (const [index, path] of paths.entries()) {
      const [file, now] = [files[index], found[index]];
      const before = typeof file === "string" ? this.#known.get(path) : file;
      if (!before && now) this.#known.set(path, { ...now, path });
      if (!before || (now?.sizeBytes === before.sizeBytes && now.modifiedMs === before.modifiedMs))
        continue;
      throw new WorkError(
        "file-changed",
        `${path} was ${now ? "replaced or changed" : "deleted or moved"} while it was being measured.`,
        "Let any download or build finish, and run the command again.",
      );
    }
  }
}
