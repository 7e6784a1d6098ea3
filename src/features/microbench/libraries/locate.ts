/** Finds the ggml libraries of a build, without loading any. */
import { basename, dirname, join } from "node:path";
import { InputError, WorkError } from "../../../system/errors.ts";
import { familyOf } from "../../../engines/all.ts";
import { locateEngines } from "../../../engines/locate.ts";
import type { Target } from "../../../system/target/target.ts";
import type { LibraryPaths } from "../worker/protocol.ts";
import { distinct } from "../../../system/distinct.ts";

export interface Libraries {
  /** `embedded`, a llama-bench, or else the folder or library that was named. */
  id: string;
  /** `id` can be opened as an engine. */
  isEngine: boolean;
  /** Each CPU library, by its instruction set: `haswell`, or `default` for one that has no name. */
  variants: { name: string; paths: LibraryPaths }[];
}

// libggml-cpu-zen4.so, libggml-cpu.so.0.12.0, libggml-cpu-armv8.2_1.so, ggml-cpu.dll
const CPU = /^(?:lib)?ggml-cpu(?:-(.+?))?(?:\.\d+){0,3}?\.(?:so(?:\.[\d.]+)?|dylib|dll)$/;
const BASE = /^(?:lib)?ggml-base(?:\.v?[\d.]+)?\.(?:so(?:\.[\d.]+)?|dylib|dll)$/;
const WHOLE = /^(?:lib)?ggml\.(?:so|dylib|dll)$/;
/** From a build's folder or its programs', in CMake's trees, conda, Homebrew and ik_llama.cpp's. */
const PLACES: readonly string[] = [
  "",
  "bin",
  "lib",
  "build/bin",
  "build/bin/Release",
  "ggml/src",
  "build/ggml/src",
];
const BESIDE_PROGRAMS: readonly string[] = ["../lib", "../lib64", "../libexec", "../ggml/src"];
/** From Cellar/llama.cpp/VERSION/bin. Homebrew keeps ggml in a package of its own. */
const HOMEBREW: readonly string[] = ["lib", "libexec"].map(
  (name) => `../../../../opt/ggml/${name}`,
);

export async function locateLibraries(target: Target, spec: string): Promise<Libraries> {
  const { bundled } = familyOf(spec);
  if (bundled) return bundledLibraries(target, spec, bundled.ggmlFolders(target));
  const path = target.resolve(spec);
  const [file] = spec === "" ? [] : await target.stat([path]).catch(() => []);
  const isLibrary = file?.kind === "file" && CPU.test(basename(path));
  const engine = isLibrary
    ? null
    : await locateEngines(target, [spec]).then(
        ([id]) => id,
        (error: unknown) => (file?.kind === "folder" ? null : Promise.reject(error)),
      );
  const [program] = engine ? await target.stat([engine]) : [];
  const home = program ? dirname(program.realPath) : isLibrary ? dirname(path) : path;
  const places = [
    ...PLACES,
    ...(program || basename(home) === "bin" ? BESIDE_PROGRAMS : []),
    ...(home.includes("/Cellar/") ? HOMEBREW : []),
  ];
  const all = await variantsIn(
    target,
    places.map((place) => join(home, place)),
  );
  const variants = all.filter(({ name }) => !isLibrary || name === variantName(basename(path)));
  if (variants.length > 0) return { id: engine ?? path, isEngine: Boolean(engine), variants };
  throw new InputError(
    "no-libraries",
    `There are no ggml libraries in or beside ${home}.`,
    "Give --engine a build made with -DBUILD_SHARED_LIBS=ON, or the folder that holds libggml-base and libggml-cpu.",
  );
}

async function bundledLibraries(
  target: Target,
  spec: string,
  folders: string[],
): Promise<Libraries> {
  const variants = await variantsIn(target, folders);
  if (variants.length > 0)
    return { id: await familyOf(spec).locate(target, spec), isEngine: true, variants };
  const message = `The embedded engine has no libraries for ${target.platform} on ${target.arch}.`;
  const fix =
    "Give --engine a build of llama.cpp, or install llamatach with its optional packages.";
  throw new WorkError("engine-broken", message, fix);
}

/** Those of the first folder that has any. */
async function variantsIn(target: Target, folders: string[]): Promise<Libraries["variants"]> {
  const listings = await target.list(folders);
  const first = (pattern: RegExp): string[] =>
    listings
      .map((names, at) =>
        (names ?? [])
          .filter((name) => pattern.test(name))
          .map((name) => join(folders[at] ?? "", name)),
      )
      .find((paths) => paths.length > 0) ?? [];
  const [[base], cpus, [whole]] = [first(BASE), first(CPU), first(WHOLE)];
  if (!base)
    return whole && cpus.length === 0
      ? [{ name: "default", paths: { base: whole, cpu: whole } }]
      : [];
  const variants = cpus.map((cpu) => ({ name: variantName(basename(cpu)), paths: { base, cpu } }));
  // The others of one name are links, or what earlier builds left.
  return distinct(variants, ({ name }) => name);
}

function variantName(file: string): string {
  return CPU.exec(file)?.[1] ?? "default";
}
