/** The lab's folder, which is always on this machine. */
import { join } from "node:path";
import { InputError, messageOf } from "../../../system/errors.ts";
import { localTarget } from "../../../system/target/local.ts";
import type { Target } from "../../../system/target/target.ts";
import { RECIPE_FILE, type Recipe, readRecipe } from "./recipe.ts";
import { readdir, readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

const DEFAULT_FOLDER = "gpt2-lab";
const SOURCES: string = fileURLToPath(new URL("../../../../lab", import.meta.url));

/** A folder that `lab init` has filled. */
export interface Lab {
  folder: string;
  recipe: Recipe;
}

/** The folder given, or else the current one if it is a lab, or else `gpt2-lab` in it. */
export async function labFolder(given: string | undefined): Promise<string> {
  if (given === "") throw new InputError("bad-option", "The folder has no name.", "Give one.");
  if (given !== undefined) return localTarget.resolve(given);
  // Other projects have a variants.json too.
  const marks = [RECIPE_FILE, "matmul_ref.c", "matmul_user.c"].map((name) =>
    localTarget.resolve(name),
  );
  const found = await localTarget.stat(marks).catch(() => []);
  return localTarget.resolve(found.filter(Boolean).length >= 2 ? "." : DEFAULT_FOLDER);
}

export async function openLab(given: string | undefined): Promise<Lab> {
  const folder = await labFolder(given);
  const path = join(folder, RECIPE_FILE);
  const [facts] = await localTarget.stat([path]).catch(() => []);
  if (facts?.kind === "file") return { folder, recipe: await readRecipe(path) };
  const where = given === undefined ? `here or in ${DEFAULT_FOLDER}` : `in ${folder}`;
  const fix = "Make one with `llamatach lab init`, or name its folder with --dir.";
  throw new InputError("lab-not-found", `There is no lab ${where}.`, fix);
}

/** The files that a build may read. */
export async function sourcePaths(target: Target, folder: string): Promise<string[]> {
  const [names] = await target.list([folder]);
  // Editors keep their own files under names such as .#a.c and .a.c.swp.
  const isSource = (name: string): boolean =>
    name === RECIPE_FILE || /^\w.*\.(c|h|inc)$/.test(name);
  return (names ?? []).filter(isSource).map((name) => join(folder, name));
}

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
export async function initLab(folder: string): Promise<Initialised> {
  const names = (await readdir(SOURCES)).filter((name) => /\.(c|h|json)$/.test(name)).sort();
  const result: Initialised = { folder, written: [], unchanged: [], kept: [] };
  try {
    await localTarget.makeFolder(folder);
    const paths = names.map((name) => join(folder, name));
    const [found, texts] = await Promise.all([
      localTarget.stat(paths),
      localTarget.readTexts(paths),
    ]);
    for (const [index, name] of names.entries()) {
      const original = await readFile(join(SOURCES, name), "utf8");
      const same = texts[index]?.replace(/^\uFEFF|\r(?=\n)/g, "") === original;
      result[found[index] ? (same ? "unchanged" : "kept") : "written"].push(name);
    }
    await Promise.all(
      result.written.map((name) => localTarget.copy(join(SOURCES, name), join(folder, name))),
    );
  } catch (error) {
    const message = `Cannot write the lab to ${folder}: ${messageOf(error)}`;
    throw new InputError("bad-output", message, "Name a folder that you can write to.");
  }
  return result;
}
