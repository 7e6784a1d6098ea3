/** An engine that pip installs: where its program is, and its version, without starting Python. */
import { dirname, join } from "node:path";
import { InputError, WorkError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import type { Inspection } from "../family.ts";
import { isOlder } from "../../system/version.ts";

export interface PythonProgram {
  title: string;
  /** Its name on PATH. */
  program: string;
  /** Its name on PyPI. */
  packageName: string;
  leastVersion: string;
}

export interface PythonBuild extends Inspection {
  id: string;
  /** `null` where its packages were not found, as behind pyenv's shims. */
  version: string | null;
  /** The names of all in its environment, with `_` for `-`. */
  packages: string[];
}

const TOO_OLD = "engine-too-old";

/** `spec` is a name, the program's path, or the folder of its environment. */
export async function locateProgram(
  { title, program, packageName }: PythonProgram,
  target: Target,
  spec: string,
): Promise<string> {
  const path = target.resolve(spec);
  const isPath = /[/\\]/.test(spec);
  const paths = isPath ? [path, join(path, "bin", program)] : await target.which(program);
  const files = await target.stat(paths);
  const found = paths.find((_, at) => files[at]?.kind === "file" && files[at].executable);
  if (found) return target.resolve(found);
  throw new InputError(
    "engine-missing",
    isPath ? `${path} is not ${title}'s program.` : `${program} is not on PATH.`,
    `Activate the environment that has ${title}, or give the path of its ${program}. To install it: pip install ${packageName}`,
  );
}

export async function inspectProgram(
  { title, packageName, leastVersion }: PythonProgram,
  target: Target,
  id: string,
): Promise<PythonBuild> {
  const lib = join(dirname((await target.stat([id]))[0]?.realPath ?? id), "..", "lib");
  const pythons = ((await target.list([lib]))[0] ?? []).filter((name) => name.startsWith("python"));
  const folders = pythons.flatMap((name) =>
    ["site-packages", "dist-packages"].map((last) => join(lib, name, last)),
  );
  const versions = new Map(
    (await target.list(folders)).flat().flatMap((name) => {
      // mlx_lm-0.32.2.dist-info
      const [, own, version] = /^(\w+)-(.+)\.dist-info$/.exec(name ?? "") ?? [];
      return own && version ? [[own.toLowerCase(), version] as const] : [];
    }),
  );
  const version = versions.get(packageName.replace("-", "_")) ?? null;
  // A build from a clone with no tags calls itself 0.1.dev1.
  const isOld = version && !version.includes("dev") && isOlder(version, leastVersion);
  const message = `${title} ${version} is older than ${leastVersion}. Update it with: pip install -U ${packageName}`;
  const warnings = isOld ? [{ id: TOO_OLD, message }] : [];
  return { id, version, packages: [...versions.keys()], warnings };
}

export function refuseOld({ warnings }: PythonBuild): void {
  const [cause, fix = ""] =
    warnings.find(({ id }) => id === TOO_OLD)?.message.split(/(?<=\.) /) ?? [];
  if (cause) throw new WorkError(TOO_OLD, cause, fix);
}
