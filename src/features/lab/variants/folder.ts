import { join } from "node:path";
import { InputError } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";
import { RECIPE_FILE, type Recipe, readRecipe } from "./recipe.ts";

const DEFAULT_FOLDER = "gpt2-lab";

/** A folder that `lab init` has filled. */
export interface Lab {
  folder: string;
  recipe: Recipe;
}

/** The folder given, or else the current one if it is a lab, or else `gpt2-lab` in it. */
export async function labFolder(target: Target, given: string | undefined): Promise<string> {
  if (given === "") throw new InputError("bad-option", "The folder has no name.", "Give one.");
  if (given !== undefined) return target.resolve(given);
  // Other projects have a variants.json too.
  const marks = [RECIPE_FILE, "matmul_ref.c", "matmul_user.c"].map((name) => target.resolve(name));
  const found = await target.stat(marks).catch(() => []);
  return target.resolve(found.filter(Boolean).length >= 2 ? "." : DEFAULT_FOLDER);
}

export async function openLab(target: Target, given: string | undefined): Promise<Lab> {
  const folder = await labFolder(target, given);
  const path = join(folder, RECIPE_FILE);
  const [facts] = await target.stat([path]).catch(() => []);
  if (facts?.kind === "file") return { folder, recipe: await readRecipe(target, path) };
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
