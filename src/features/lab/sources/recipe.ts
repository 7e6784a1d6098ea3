/** variants.json, which says how each variant is built. The user may edit it, to add one. */
import * as v from "valibot";
import { InputError } from "../../../system/errors.ts";
import { decodeText } from "../../../system/text-file.ts";
import { KIB } from "../../../system/units.ts";
import { localTarget } from "../../../system/target/local.ts";

export const RECIPE_FILE = "variants.json";
export const ARCHES = ["x64", "arm64"] as const;
export type Arch = (typeof ARCHES)[number];
/** The variant that the others are compared with, and the one that the user writes. */
export const SCALAR = "gpt2";
export const USER = "gpt2_user";

const MAX_BYTES: number = 256 * KIB;

const words = v.array(v.string());
const plainName = v.pipe(v.string(), v.regex(/^\w[\w-]*$/, "Use letters, digits, _ and -"));
const platform = v.object({
  /** CPU features, as /proc/cpuinfo names them. */
  needs: v.optional(words, []),
  flags: words,
  /** In place of `flags` when compiling for another machine. */
  crossFlags: v.optional(words),
});
const variant = v.object({
  name: plainName,
  /** Both its file, without `.c`, and its function. */
  kernel: plainName,
  summary: v.optional(v.string(), ""),
  kleidiai: v.optional(v.boolean(), false),
  x64: v.optional(platform),
  arm64: v.optional(platform),
});
const recipe = v.object({
  sources: v.array(v.pipe(v.string(), v.regex(/^\w[\w-]*\.c$/, "Name a .c file in the folder"))),
  flags: words,
  libraries: words,
  variants: v.pipe(
    v.array(variant),
    v.check(
      (all) => new Set(all.map(({ name }) => name.toLowerCase())).size === all.length,
      "Two variants have one name",
    ),
    v.check((all) => all.some(({ name }) => name === SCALAR), `No variant is called ${SCALAR}`),
  ),
});

export type Recipe = v.InferOutput<typeof recipe>;
export type VariantRecipe = v.InferOutput<typeof variant>;

export async function readRecipe(path: string): Promise<Recipe> {
  const refuse = (cause: string): InputError => {
    const fix = "Fix it, or remove it and run `llamatach lab init` for a fresh one.";
    return new InputError("lab-bad-recipe", `Cannot use ${path}: ${cause}.`, fix);
  };
  const bytes = await localTarget.read(path, 0, MAX_BYTES + 1).catch(() => null);
  if (!bytes) throw refuse("it is not a file that you may read");
  if (bytes.length > MAX_BYTES) throw refuse("it is over 256 KiB");
  const read = v.safeParse(v.pipe(v.string(), v.parseJson(), recipe), decodeText(bytes));
  if (read.success) return read.output;
  const [issue] = read.issues;
  const place = v.getDotPath(issue);
  throw refuse(`${issue.message}${place ? ` at ${place}` : ""}`);
}

/** By its name, by the end of it (`avx2`), or by its kernel's. */
export function findVariant({ variants }: Recipe, given: string): VariantRecipe {
  const word = given.trim().toLowerCase();
  const named = (name: string): VariantRecipe | undefined =>
    variants.find((variant) => variant.name.toLowerCase() === name);
  const found =
    named(word === "scalar" ? SCALAR : word) ??
    named(`${SCALAR}_${word}`) ??
    variants.find(({ kernel }) => [kernel, `${kernel}.c`].includes(word));
  if (found) return found;
  const fix = `Give one of ${variants.map(({ name }) => name).join(", ")}.`;
  throw new InputError("lab-no-variant", `The lab has no variant "${given}".`, fix);
}
