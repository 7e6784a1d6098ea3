/**
 * CMake writes a build's own folder into its programs. So a copy of that folder, kept as the old
 * side of a comparison, goes on loading the libraries that are rebuilt in the first place.
 */
import { dirname, join } from "node:path";
import { quote } from "shlex";
import { WorkError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";

const OURS = /^lib(ggml|llama)\S*\.so/;
//	libggml.so.0 => /src/build/bin/libggml.so.0 (0x00007f0c2a1f0000), or => not found
const LOADED = /^\s*(\S+) => (?:not found|(.+) \(0x[\da-f]+\))$/gm;
const LDD_MS = 10_000;

/** Refuses a program that cannot find the libraries beside it, and warns of one that loads others. */
export async function checkOwnLibraries(
  target: Target,
  program: string,
  signal?: AbortSignal,
): Promise<Warning[]> {
  if (target.platform !== "linux") return [];
  const [file] = await target.stat([program]);
  const folder = dirname(file?.realPath ?? program);
  const [names] = await target.list([folder]);
  const beside = names?.filter((name) => OURS.test(name)) ?? [];
  if (beside.length === 0) return [];
  const ldd = { argv: ["ldd", program], env: { LC_ALL: "C" } };
  const [listed] = await target.run([ldd], { timeoutMs: LDD_MS, signal });
  const loaded = [...(listed?.stdout ?? "").matchAll(LOADED)].flatMap(([, name = "", path]) =>
    beside.includes(name) ? { name, path } : [],
  );
  const fix = `Build in this folder, or with -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON before copying. For one build alone, this also works:\n  export LD_LIBRARY_PATH=${quote(folder)}`;
  const lost = loaded.find(({ path }) => path === undefined);
  if (lost) {
    const message = `${program} does not look beside itself for ${lost.name}. It was built in another folder.`;
    throw new WorkError("engine-broken", message, fix);
  }
  const files = await target.stat(
    loaded.flatMap(({ name, path = "" }) => [target.resolve(path), join(folder, name)]),
  );
  const other = loaded.find((_, at) => files[2 * at]?.realPath !== files[2 * at + 1]?.realPath);
  if (!other?.path) return [];
  const message = `${program} loads the libraries in ${dirname(other.path)}, and not those beside it, so that other build is what is measured. ${fix}`;
  return [{ id: "borrowed-libraries", message }];
}
