import { dirname, join } from "node:path";
import { fingerprint } from "../../../system/store/cache.ts";
import type { Target } from "../../../system/target/target.ts";

const INCLUDE = /^\uFEFF?\s*#\s*include\s*"([^"\n]+)"/gm;

/** For each C file, a name that changes when it does, or a file that it includes in quotes. */
export async function sourceKeys(
  target: Target,
  folder: string,
  names: readonly string[],
): Promise<string[]> {
  const texts = new Map<string, string | null>();
  const included = (path: string): string[] =>
    [...(texts.get(path) ?? "").matchAll(INCLUDE)].map(([, name = ""]) =>
      name.startsWith("/") ? name : join(dirname(path), name),
    );
  const roots = names.map((name) => join(folder, name));
  for (let paths = roots; paths.length > 0; ) {
    const read = await target.readTexts(paths);
    for (const [index, path] of paths.entries()) texts.set(path, read[index] ?? null);
    paths = [...new Set(paths.flatMap(included))].filter((path) => !texts.has(path));
  }
  return roots.map((root) => {
    const reached = new Set([root]);
    for (const path of reached) for (const next of included(path)) reached.add(next);
    return fingerprint([...reached].map((path) => texts.get(path)));
  });
}
