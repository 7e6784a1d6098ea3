import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { InputError, messageOf } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";

const SOURCES: string = fileURLToPath(new URL("../../../../lab", import.meta.url));

/** The names of the lab's files, by what became of them. */
export interface Initialised {
  folder: string;
  written: string[];
  /** There already, and the same as the original. */
  unchanged: string[];
  /** There already and different, so left as they are. */
  kept: string[];
}

/** Writes the files that the folder lacks. */
export async function initLab(target: Target, folder: string): Promise<Initialised> {
  const names = (await readdir(SOURCES)).filter((name) => /\.(c|h|json)$/.test(name)).sort();
  const result: Initialised = { folder, written: [], unchanged: [], kept: [] };
  try {
    await target.makeFolder(folder);
    const paths = names.map((name) => join(folder, name));
    const [found, texts] = await Promise.all([target.stat(paths), target.readTexts(paths)]);
    for (const [index, name] of names.entries()) {
      const original = await readFile(join(SOURCES, name), "utf8");
      const same = texts[index]?.replace(/^\uFEFF|\r(?=\n)/g, "") === original;
      result[found[index] ? (same ? "unchanged" : "kept") : "written"].push(name);
    }
    await Promise.all(
      result.written.map((name) => target.copy(join(SOURCES, name), join(folder, name))),
    );
  } catch (error) {
    const message = `Cannot write the lab to ${folder}: ${messageOf(error)}`;
    throw new InputError("bad-output", message, "Name a folder that you can write to.");
  }
  return result;
}
