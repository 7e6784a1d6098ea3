import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Tools } from "./tools.ts";

/**
 * A results repository without its files' contents, which may be many. Nothing is checked out, so no
 * filter, link or line-end setting can touch the bytes that are committed.
 */
export class Clone {
  readonly folder: string;
  paths: readonly string[] = [];
  readonly #tools: Tools;

  private constructor(tools: Tools) {
    this.#tools = tools;
    this.folder = join(tools.folder, "clone");
  }

  static async of(url: string, branch: string, tools: Tools): Promise<Clone> {
    const clone = new Clone(tools);
    // Not shallow, since a fork that has fallen behind refuses a push from such a clone.
    const sparing = ["--no-checkout", "--no-tags", "--single-branch", "--filter=blob:none"];
    await tools.git([
      "clone",
      "--quiet",
      ...sparing,
      `--branch=${branch}`,
      "--",
      url,
      clone.folder,
    ]);
    clone.paths = (await clone.#git("ls-tree", "-r", "-z", "--name-only", "HEAD")).split("\0");
    return clone;
  }

  /** `null` if there is no such file. */
  async read(path: string): Promise<string | null> {
    const found = await this.#git("ls-tree", "HEAD", "--", path);
    return found === "" ? null : this.#git("cat-file", "blob", `HEAD:${path}`);
  }

  /** Gives the id of an unsigned commit that adds one file. */
  async commit(path: string, content: string, message: string): Promise<string> {
    const made = async (...args: string[]): Promise<string> => (await this.#git(...args)).trim();
    const file = join(this.#tools.folder, "content");
    await writeFile(file, content);
    const blob = await made("hash-object", "-w", "--no-filters", file);
    await this.#git("read-tree", "HEAD");
    await this.#git("update-index", "--add", "--cacheinfo", `100644,${blob},${path}`);
    const tree = await made("write-tree", "--missing-ok");
    return made("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", message, tree);
  }

  /** The branch is named for the run, so all that this can replace is an attempt that failed. */
  async push(commit: string, url: string, branch: string): Promise<void> {
    await this.#git("push", "--quiet", "--no-signed", "--", url, `+${commit}:refs/heads/${branch}`);
  }

  #git(...args: string[]): Promise<string> {
    return this.#tools.git(args, this.folder);
  }
}
