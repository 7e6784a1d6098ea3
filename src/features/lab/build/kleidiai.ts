import { basename, dirname, join } from "node:path";
import { InputError } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";

/** An installed prefix, an unpacked Debian package, or a checkout that CMake has built. */
const INCLUDES: readonly string[] = ["include", "usr/include", "."];
const LIBRARIES: readonly string[] = [
  "lib",
  "lib64",
  "lib/aarch64-linux-gnu",
  "usr/lib/aarch64-linux-gnu",
  "build",
];

interface Kleidiai {
  flags: string[];
  libraries: string[];
  /** Changes when the library does. */
  stamp: unknown;
}

const SYSTEM: Kleidiai = { flags: [], libraries: ["-lkleidiai"], stamp: null };

/** From the folder given, which a link in `buildFolder` keeps for later; else the system's. */
export async function findKleidiai(
  target: Target,
  given: string | undefined,
  buildFolder: string,
): Promise<Kleidiai> {
  const link = join(buildFolder, "kleidiai.link");
  const [root] = await target.stat([given === undefined ? link : target.resolve(given)]);
  const found = root && (await inFolder(target, root.realPath));
  if (given === undefined) return found ?? SYSTEM;
  if (!root || !found) {
    const fix = "Give the folder that holds include/kai and lib/libkleidiai.a.";
    throw new InputError("lab-no-kleidiai", `There is no KleidiAI in "${given}".`, fix);
  }
  await target.remove([link]);
  await target.link(root.realPath, link);
  return found;
}

async function inFolder(target: Target, root: string): Promise<Kleidiai | null> {
  const names = ["libkleidiai.a", "libkleidiai.so", "libkleidiai.dylib"];
  const includes = INCLUDES.map((folder) => join(root, folder));
  const [headers, libraries] = await Promise.all([
    target.stat(includes.map((folder) => join(folder, "kai"))),
    target.stat(LIBRARIES.flatMap((folder) => names.map((name) => join(root, folder, name)))),
  ]);
  const include = includes.find((_, index) => headers[index]);
  const library = libraries.find(Boolean);
  if (!include || !library) return null;
  const path = library.realPath;
  const search = basename(path).endsWith(".a") ? [] : [`-Wl,-rpath,${dirname(path)}`];
  return { flags: ["-I", include], libraries: [path, ...search], stamp: library };
}

/** Why a variant is left out, if the compiler's complaint is that KleidiAI is missing or old. */
export function whyNoKleidiai(message: string, kleidiai: Kleidiai): string | null {
  // x.c:3:10: fatal error: kai/ukernels/matmul/pack/kai_rhs_pack.h: No such file or directory
  const header = /fatal error: '?kai\/(?:\S*\/)?([\w.]+)'?:? (?:No such file|file not found)/;
  const lacks =
    header.test(message) ||
    /(cannot find|not found).*-lkleidiai|'kleidiai' not found/.test(message);
  if (!lacks) return null;
  return kleidiai === SYSTEM
    ? "the system has no KleidiAI with this kernel; name one with --kleidiai DIR"
    : "that KleidiAI lacks this kernel; name a newer one with --kleidiai DIR";
}
